"""Turns a worker's free-form JSON into a snapshot, by one rule: show, don't guess.

We choose what to show first, but drop only secrets and echoed inputs. Whatever the message leaves
out is attached as output.json. Read `ending.py` first.
"""
