# Bun.
RUN npm install --global --allow-scripts=bun --cache /tmp/npm bun && rm -rf /tmp/npm && bun --version
