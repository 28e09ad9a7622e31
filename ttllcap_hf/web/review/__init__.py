"""The page of `ttllcap review`, where a person checks and corrects a folder's captions."""
