# The README's commands with nothing installed beforehand, as a new user runs them.
use_python 3.12
enter_clean_clone

readme_demo
readme_tests
readme_demo

step "git ignores all that they wrote"
if git status --porcelain | grep .; then exit 1; fi
