# How PyInstaller makes the executable; run it through packaging/build or packaging/release.
import re

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from appliance.ops.libraries import CHECKS

# What our dependencies can use but the appliance never does. Each would be unpacked at every start.
UNUSED = [
    *("faker", "polyfactory", "pygments", "rich", "rich_click", "pip", "setuptools", "tkinter", "curses", "readline"),
    *("PIL._avif", "PIL.AvifImagePlugin", "PIL._imagingft", "PIL._imagingtk", "PIL.ImageTk", "PIL.ImageQt"),
]
# Imported from C or by name, where import analysis cannot see it. Commands are found by walking.
UNSEEN = ["_cffi_backend", "coincurve._cffi_backend", "obstore.exceptions", *collect_submodules("appliance")]
UNSEEN += [module for module, _ in CHECKS.values()]

analysis = Analysis(
    ["../appliance/__main__.py"], datas=collect_data_files("appliance"), hiddenimports=UNSEEN, excludes=UNUSED
)
# The hook for pycryptodome takes all its ciphers, and only Keccak is used. Its loader finds that by way of Util/.
binaries = [entry for entry in analysis.binaries if not re.match(r"Crypto/(?!Util/|Hash/_keccak)", entry[0])]

EXE(PYZ(analysis.pure), analysis.scripts, binaries, analysis.datas, name="appliance", strip=True, upx=False)
