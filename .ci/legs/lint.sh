# ruff on all the code; strict mypy and the import rules on the source.
# Python is the oldest, so that nothing newer is used.
use_python 3.11
enter_clean_clone
python3 -m venv .venv
uv pip install -q -p .venv -r pyproject.toml --extra dev

step "ruff"
.venv/bin/ruff check .
.venv/bin/ruff format --check .

step "mypy, on the source as the wheel lays it out, with the development tools"
uv build -q --wheel
.venv/bin/python -m zipfile -e dist/*.whl source
cp -r tools/dev source/haartrack/tools/
cd source
../.venv/bin/mypy --config-file ../pyproject.toml -p haartrack

step "no import runs upward"
../.venv/bin/lint-imports ../.ci/imports.toml
