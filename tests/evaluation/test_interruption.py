from guard.model.observer import Observer


def test_an_interrupted_evaluation_writes_nothing_and_repeats_no_row(command, tiny, tmp_path, monkeypatch):
    file = tmp_path / "rows.csv"
    file.write_text("prompt,answer,wrong\n" + "".join(f"Stopped {n}?,a cat,{n % 2}\n" for n in range(6)))
    words, replay, read = ("eval", file, *tiny.options, "--out", tmp_path / "out"), Observer.replay, []

    def stopping_once(observer, prompt, *arguments, **options):
        read.append(tuple(prompt))
        if len(read) == 4:
            raise KeyboardInterrupt
        return replay(observer, prompt, *arguments, **options)

    monkeypatch.setattr(Observer, "replay", stopping_once)
    status, output, _ = command(*words)
    assert (status, output, list((tmp_path / "out").iterdir())) == (130, "", [])
    assert command(*words)[0] == 0
    assert read[4] == read[3]
    assert len((tmp_path / "out" / "rows.cases.jsonl").read_text().splitlines()) == 6
