"""Functions for the tests of jobs to run in a child process."""

import os
import tempfile
import time

import numpy as np

from aortaflow.core.errors import InputError


class Choice(InputError):
    def __init__(self, first, second):
        super().__init__(f"{first} or {second}?")
        self.options = (first, second)


def echo_and_double(array):
    return array, array * 2


def refuse():
    raise Choice("é", "心")


def divide(numerator, *, by):
    return numerator / by


def die():
    os._exit(3)


def wait_for_ever(*, progress):
    tempfile.mkdtemp()
    progress(str(os.getpid()), np.float32(0.25))
    time.sleep(600)


def own_pid():
    return os.getpid()


def ones(count):
    return np.ones(count)


def total(arrays):
    return float(sum(each.sum() for each in arrays))
