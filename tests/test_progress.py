from guard.cli.progress_bars import progress_bars


def test_a_log_gets_a_line_for_each_tenth_of_a_stage(capsys):
    with progress_bars() as progress:
        for done in range(501):
            progress("Answering", done, 500)
    assert capsys.readouterr().err.splitlines() == [f"Answering: {done}/500" for done in range(0, 501, 50)]
