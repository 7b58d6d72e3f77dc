# The project's package manager for Node.
ARG PACKAGE_MANAGER="VERSION"
RUN npm install --global --cache /tmp/npm --no-fund "${PACKAGE_MANAGER}" && rm -rf /tmp/npm
