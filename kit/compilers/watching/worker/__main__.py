"""Run a script as `python SCRIPT` would, with its compiler watched.

Usage: python -m worker SCRIPT RECORD WATCHER... `KIT_LENT_PACKAGES` lists folders of packages.
"""

import faulthandler
import os
import runpy
import sys

from . import comparisons, seeds, uncalled
from .recorder import Recorder

script, folder, *watchers = sys.argv[1:]
sys.argv = [script]
sys.path[0] = os.getcwd()
# Last on the path, so that the release's own packages win.
sys.path += filter(None, os.environ["KIT_LENT_PACKAGES"].split(os.pathsep))
faulthandler.enable()

recorder = Recorder(script, folder)
seeds.watch(recorder)
comparisons.watch(recorder)
for watcher in watchers:
    runpy.run_path(watcher)["watch"](recorder)
try:
    uncalled.call_tests(recorder, runpy.run_path(script, run_name="__main__"))
except BaseException as error:
    recorder.stopped_by(error)
    raise
finally:
    recorder.flush()
