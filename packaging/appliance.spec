# How PyInstaller makes the executable; run it through packaging/build.
from PyInstaller.utils.hooks import collect_data_files, collect_submodules

# Dependencies of our dependencies that the appliance never uses, and the development tools beside them.
UNUSED = ["faker", "polyfactory", "pygments", "rich", "rich_click", "tkinter", "setuptools", "mypy", "pytest"]

analysis = Analysis(
    ["../appliance/__main__.py"],
    datas=collect_data_files("appliance"),
    # Commands and features are found by walking their packages, which import analysis cannot see.
    hiddenimports=[*collect_submodules("appliance"), "_cffi_backend"],
    excludes=UNUSED,
)
EXE(PYZ(analysis.pure), analysis.scripts, analysis.binaries, analysis.datas, name="appliance", strip=True, upx=False)
