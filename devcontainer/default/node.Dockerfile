# ralph sets this argument, and fills ralph-ca.crt, from its sandbox settings.
ARG RALPH_BASE_IMAGE=debian:bookworm-slim

FROM ${RALPH_BASE_IMAGE} AS base
USER root
ARG DEBIAN_FRONTEND=noninteractive
COPY ralph-ca.crt /usr/local/share/ca-certificates/
RUN find /usr/local/share/ca-certificates -name ralph-ca.crt -empty -delete \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libatomic1 libstdc++6 \
 && update-ca-certificates \
 && rm -rf /var/lib/apt/lists/*
ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt

# Debian's Node is too old for the agents, so its npm fetches a current one.
FROM base AS node
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install -y --no-install-recommends npm
ARG NODE_VERSION=26
ARG NPM_VERSION=11
WORKDIR /opt/node
RUN mkdir -p lib/node_modules/npm \
 && node=$(npm pack --silent "node-linux-$(node -p process.arch)@${NODE_VERSION}") \
 && npm=$(npm pack --silent "npm@${NPM_VERSION}") \
 && tar -xzf "$node" --no-same-owner --strip-components=1 --exclude='package/*.md' --exclude=package/package.json \
 && tar -xzf "$npm" --no-same-owner --strip-components=1 -C lib/node_modules/npm \
 && rm "$node" "$npm" \
 && chmod +x lib/node_modules/npm/bin/*-cli.js \
 && ln -s ../lib/node_modules/npm/bin/npm-cli.js bin/npm \
 && ln -s ../lib/node_modules/npm/bin/npx-cli.js bin/npx \
 && bin/node bin/npm --version
