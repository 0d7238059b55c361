"""Finds the passage of a hit that best shows why it matched.

Highlighter     reads each hit's fields, and chooses the one to show
  Targets       the terms and phrases to mark in one search field, and their weights
  Scanner       goes through a text once, and reports each match:
    Sieve       skips the bytes that cannot start a match
    Chunker     cuts out, around the others, a chunk that can be analysed alone
    Lexicon     remembers the tokens of the chunks that the analyser has seen
  Passages      keeps the best window of matches
  excerpt       widens that window to whole words, and if it can to a sentence
"""
