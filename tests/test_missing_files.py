import pytest

import derive


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("trial.toml", lambda problem, path: derive.check(path)),
        ("trial.csv", derive.fit),
        ("trial.tex", lambda problem, path: derive.check(problem, paper=path)),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, read):
    problem, path = derive.Problem("exponential-gamma", "squared"), tmp_path / name
    with pytest.raises(FileNotFoundError, match="No such file. Check the name"):
        read(problem, path)
    path.with_stem("trials").touch()
    with pytest.raises(derive.DeriveError, match="Did you mean 'trials"):
        read(problem, path)
    path.mkdir()
    with pytest.raises(derive.DeriveError, match="Cannot read"):
        read(problem, path)
