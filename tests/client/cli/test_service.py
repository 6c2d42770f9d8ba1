import shlex

from covey.client.cli.main import INTERRUPTED, main
from scripts.toolchain.environment import ROOT


def test_the_systemd_unit_fits_the_command(tmp_path):
    lines = (ROOT / "docs" / "covey-party.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    (secret := tmp_path / unit["LoadCredential"].partition(":")[0]).touch()
    command = unit["ExecStart"].replace("${CREDENTIALS_DIRECTORY}", str(tmp_path))
    _, name, *arguments = shlex.split(command)
    context = main.get_command(None, name).make_context(name, arguments)
    assert context.params["passphrase_file"] == secret
    assert int(unit["SuccessExitStatus"]) == INTERRUPTED
