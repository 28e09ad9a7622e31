"""Each kind of index's recall of the exact top 4, for real photos as queries and for captions."""

import argparse
import tempfile
from pathlib import Path

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.datastore.indexing import Plan, write_datastore
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.encoders.image_stream import encode_photos
from ttllcap_hf.support.devices import choose_device

TOP = 4
BITS = (8, 6, 4)  # Memory for a dimension, which makes `auto` compress a small store. A row's id takes 16 bytes more.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions")
    parser.add_argument("photos", help="A benchmark, as for `ttllcap evaluate --data`.")
    parser.add_argument("--encoder", required=True)
    args = parser.parse_args()
    encoder, captions = load_encoder(args.encoder, choose_device()), list(read_captions(args.captions))
    vectors = encoder.encode_texts([caption.text for caption in captions], progress="Encoding captions")
    photos = unit(encode_photos(encoder, [example.path for example in read_examples(args.photos)], "Encoding photos"))
    plans = [
        Plan("paper"),
        *(Plan(memory=len(captions) * (vectors.shape[1] * bits / 8 + 17) / 1e9) for bits in BITS),
    ]

    print("| index | probes | captions as queries | photos as queries |\n" + "| --- " * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        exact = write_datastore(captions, vectors, encoder, Path(folder, "exact"), Plan("Flat")).search(photos, TOP)[1]
        for plan in plans:
            store = write_datastore(captions, vectors, encoder, Path(folder, "store"), plan)
            recall = (store.search(photos, TOP)[1][:, :, None] == exact[:, None]).any(2).mean()
            index = store.info["index"]
            print(f"| {index['factory']} | {index.get('probes', '')} | {index['recall']:.1%} | {recall:.1%} |")


if __name__ == "__main__":
    main()
