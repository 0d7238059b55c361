"""Lets time pass for a folder, whose files' dates are the only clock that a sweep trusts."""

import os


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (then := path.stat().st_mtime - seconds, then))
