import pickle

from ttllcap_hf.corpora.records import no_caption_column
from ttllcap_hf.support.errors import FileError


def test_a_files_error_keeps_its_parts_between_processes():
    error = pickle.loads(pickle.dumps(FileError("a; b.txt", "holds ';'", "mend it", line=3)))
    assert (str(error), error.reason) == ("a; b.txt, line 3 holds ';'; mend it.", "line 3 holds ';'")
    assert (str(bare := FileError("a.txt", "is empty")), bare.reason) == ("a.txt is empty.", "it is empty")


def test_another_fix_leaves_the_fault_whole():
    assert str(no_caption_column("a.csv", ["x; y"], None).without_flag()) == (
        "a.csv has no caption column among 'x; y'; call one 'caption'."
    )
