# Sourced by the other scripts: puts a virtual environment with the given extras on PATH.
# PYTHON chooses the interpreter, and VENV the folder.
use_environment() {
    local venv=${VENV:-.venv} extras=$1
    [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
    local stamp="$venv/installed-$extras"
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing into $venv ..." >&2
        "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: -e ".[$extras]"
        cp pyproject.toml "$stamp"
    fi
    PATH="$(cd "$venv/bin" && pwd):$PATH"
}
