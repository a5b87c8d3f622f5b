"""Scores a question-answering model by SQuAD's rules: `python -m turnout.squad --help`. It has no Python interface."""
