# The Python that the project names, unless that is Debian's. uv downloads it from GitHub.
ARG PROJECT_PYTHON="VERSION"
ENV UV_PYTHON_INSTALL_DIR=/opt/pythons PATH=/opt/project-python/bin:$PATH
RUN case "$(python3 -V)." in "Python ${PROJECT_PYTHON}."*) exit ;; esac; \
    { uv venv --seed --python "${PROJECT_PYTHON}" /opt/project-python \
      && /opt/project-python/bin/pip install --no-cache-dir pytest \
      && chmod -R a+w /opt/project-python; } \
 || { rm -rf /opt/project-python \
      && echo "ralph: warning: Python ${PROJECT_PYTHON} could not be installed, so the sandbox has $(python3 -V)." >&2; }
