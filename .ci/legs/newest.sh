# Every test, on the newest Python with the newest dependencies. The README's tests come before its demo.
use_python
enter_clean_clone

# The programs that the adapters' tests run against go in first, so that nothing is skipped.
python3 -m venv .venv
.venv/bin/pip install -q -e '.[dev]'
export HAARTRACK_NO_SKIPS=1

readme_tests
step "slow tests"
.venv/bin/pytest -m slow
readme_demo
