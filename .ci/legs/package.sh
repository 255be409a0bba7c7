# The ways to install other than from a clone, and the README's recipe for another OpenCV wheel.
use_python
enter_clean_clone
recipe=$(readme_command opencv-contrib-python)
uv build -q --out-dir "$scratch/dist" # the wheel is built from the source archive, so both are checked

mkdir "$scratch/user"
cd "$scratch/user"
python3 -m venv .venv

step "the wheel, outside the clone"
.venv/bin/pip install -q "$scratch"/dist/*.whl
.venv/bin/haartrack demo

step "each module of the wheel imports with the extra that it needs, and no other"
.venv/bin/python "$root/.ci/check_wheel.py"
built=$(echo "$scratch"/dist/*.whl)
for extra in batch bench got10k plot supervision trax web; do
  uv run -q --isolated --no-project --with "${built}[$extra]" python "$root/.ci/check_wheel.py" "$extra"
done

step "a git URL"
.venv/bin/pip install -q --force-reinstall --no-deps "git+file://$root"
.venv/bin/haartrack check default

# Install haartrack where the OpenCV wheel $1 already is. $2 is a Python expression that is true of that wheel alone.
check_recipe() {
  local wheel=$1 is_intact="import cv2, sys; sys.exit(0 if $2 else 3)" status=0
  step "beside $wheel"
  .venv/bin/pip uninstall -q -y haartrack opencv-python
  .venv/bin/pip install -q "$wheel"
  .venv/bin/python -c "$is_intact"

  .venv/bin/pip install -q "$scratch"/dist/*.whl
  .venv/bin/python -c "$is_intact" || status=$?
  if ((status != 3)); then
    echo "Installing haartrack was expected to overwrite $wheel. Is the README's recipe still needed?" >&2
    return 1
  fi

  bash -c "${recipe//opencv-contrib-python/$wheel}"
  .venv/bin/python -c "$is_intact"
  rm -r haartrack-demo
  .venv/bin/haartrack demo
  .venv/bin/pip uninstall -q -y "$wheel"
}
check_recipe opencv-contrib-python 'hasattr(cv2, "TrackerCSRT_create")'
check_recipe opencv-python-headless 'not cv2.currentUIFramework()'
