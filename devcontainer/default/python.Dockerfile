# Python, and uv if its makers' site can be reached.
RUN apt-get update \
 && apt-get install -y --no-install-recommends python-is-python3 python3-dev python3-pip python3-pytest python3-venv \
 && rm -rf /var/lib/apt/lists/*
RUN { curl -fsSL --connect-timeout 15 -o /tmp/install https://astral.sh/uv/install.sh \
      && UV_UNMANAGED_INSTALL=/usr/local/bin sh /tmp/install; } \
 || echo "ralph: warning: uv could not be installed, so the sandbox has only pip." >&2; \
    rm -f /tmp/install
