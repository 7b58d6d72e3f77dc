# The Node that the project names, with an npm that runs on it. The agents keep the other.
ARG PROJECT_NODE="VERSION"
RUN mkdir -p /opt/project-node && cd /opt/project-node \
 && node=$(npm pack --silent --cache /tmp/npm "node-linux-$(node -p process.arch)@${PROJECT_NODE}") \
 && tar -xzf "$node" --no-same-owner --strip-components=1 --exclude='package/*.md' --exclude=package/package.json \
 && case $(bin/node --version) in v?.* | v1[0-3].*) npm=6 ;; v1[4-7].*) npm=8 ;; v1[89].* | v2[0-3].*) npm=10 ;; *) npm=11 ;; esac \
 && npm install --global --prefix . --cache /tmp/npm --no-fund "npm@$npm" \
 && rm -rf "$node" /tmp/npm \
 && bin/node bin/npm --version
ENV PATH=/opt/project-node/bin:$PATH
