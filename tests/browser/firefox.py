"""A headless Firefox that can reach no other machine."""

import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver


def start():
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    # With both programs named, selenium looks for no download.
    options.binary_location = str(Path(sys.prefix, "bin", "FirefoxApp", "firefox"))
    options.set_preference("network.dns.disabled", True)
    # conda-forge repackages Mozilla's build, which does not look for GTK in the environment.
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), f"{sys.prefix}/lib"])
    env = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    service = webdriver.FirefoxService(shutil.which("geckodriver"), env=env)
    return webdriver.Firefox(options=options, service=service)
