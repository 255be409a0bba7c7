# What the legs share. `.ci/run` sets $root, $scratch and $leg.

step() { echo "== $leg: $*"; }

# Make `python3` the given version from conda-forge, or the newest there if none is given.
use_python() {
  local prefix=$scratch/python-${1:-newest}
  [[ -d $prefix ]] || micromamba create -q -y -p "$prefix" -c conda-forge "python${1:+=$1}"
  PATH=$prefix/bin:$PATH
  step "$(python3 --version)"
}

enter_clean_clone() {
  git -c advice.detachedHead=false clone -q "$root" "$scratch/$leg"
  cd "$scratch/$leg"
}

# Print the README's command that ends with the given text.
readme_command() { grep -m 1 "^[^ ]*\(python3\|pip\) .*$1\$" README.md; }

run_from_readme() {
  local command
  command=$(readme_command "$1")
  step "$command"
  bash -c "$command"
}

readme_demo() { run_from_readme 'haartrack demo'; }
readme_tests() { run_from_readme 'pytest'; }
