"""What a person accepted or corrected in a folder, and giving a correction's wording to similar photos."""
