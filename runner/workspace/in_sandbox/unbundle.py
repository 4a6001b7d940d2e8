"""Puts a stand-in for a package that a wheel bundles. Takes the wheel, the name and the code."""

import os
import re
import sys
import zipfile

path, name, stand_in = sys.argv[1:]
bundled = re.compile("(.*vendor/" + re.escape(name) + ")/")
with zipfile.ZipFile(path) as old, zipfile.ZipFile(path + ".new", "w", zipfile.ZIP_DEFLATED) as new:
    (folder,) = {found.group(1) for found in map(bundled.match, old.namelist()) if found}
    # Without __init__.py, the survey does not take the stand-in for a copy.
    new.writestr(folder + ".py", stand_in)
    for member in old.namelist():
        if not bundled.match(member):
            new.writestr(member, old.read(member))
os.replace(path + ".new", path)
