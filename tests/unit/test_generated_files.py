from tools.generate import ROOT, generated_files


def test_generated_files_are_current():
    stale = [
        str(path.relative_to(ROOT)) for path, text in generated_files().items() if path.read_text() != text
    ]
    assert not stale, "run `make generate`"
