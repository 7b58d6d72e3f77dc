# Poetry, or Debian's if PyPI cannot be reached.
ARG POETRY="VERSION"
RUN { /usr/bin/python3 -m venv /opt/poetry \
      && /opt/poetry/bin/pip install --no-cache-dir --retries 1 "${POETRY}" \
      && ln -s /opt/poetry/bin/poetry /usr/local/bin/; } \
 || { rm -rf /opt/poetry \
      && apt-get update && apt-get install -y --no-install-recommends python3-poetry \
      && echo "ralph: warning: ${POETRY} could not be installed, so the sandbox has Debian's $(poetry --version)." >&2; } \
 && rm -rf /var/lib/apt/lists/* \
 && poetry --version
