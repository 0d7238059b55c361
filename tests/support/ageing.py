"""Simulates the passing of time by backdating a folder's files, the only clock a sweep trusts."""

import os


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (then := path.stat().st_mtime - seconds, then))
