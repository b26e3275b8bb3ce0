import pytest
from hypothesis import settings

from guard.cli.app import main

settings.register_profile("guard", deadline=None, database=None)
settings.load_profile("guard")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test touches the user's own store or cache."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GUARD_CACHE", str(home / "cache"))
        patch.setenv("GUARD_STORE", f"sqlite:///{home}/audit.db")
        yield


@pytest.fixture
def command(capsys):
    """Run `guard ...` in this process; gives the exit status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
