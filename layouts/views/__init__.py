"""A layout for people: its offsets explained term by term, and its buffer as a map."""
