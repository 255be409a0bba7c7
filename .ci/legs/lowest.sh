# The README's commands on the oldest Python, with each dependency at the lowest version in pyproject.toml.
use_python 3.11
enter_clean_clone

# pip then leaves these versions as they are, since they satisfy it.
python3 -m venv .venv
uv pip install -q -p .venv --resolution lowest-direct -r pyproject.toml --extra test --extra peers
export HAARTRACK_NO_SKIPS=1

readme_demo
readme_tests

step "those were the lowest versions"
.venv/bin/python .ci/check_floors.py
