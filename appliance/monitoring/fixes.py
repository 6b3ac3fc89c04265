"""Making the commands in a fix ready to paste, so that from any folder they act on the right instance."""

import re
import shlex

from appliance.config import installed
from appliance.config.datadir import DataDir

# Most restores need a new folder and `install` has its own, so a fix that names them says where.
_COMMAND = re.compile(r"`(appliance (?!restore(?! --in-place)[ `]|install)[^`]+)`")


def as_typed(fix: str, data: DataDir) -> str:
    if data.path == installed.DATA.resolve():
        fix = re.sub("`(?=appliance |chmod |rm )", "`sudo ", fix)
        return re.sub("[Rr]estart the server", r"\g<0> (`sudo systemctl restart musespace`)", fix)
    flag = f" --data {shlex.quote(str(data))}"
    return _COMMAND.sub(lambda match: match[0] if " --data " in match[1] else f"`{match[1]}{flag}`", fix)
