"""English: words, plurals, articles, phrases and the names of things."""
