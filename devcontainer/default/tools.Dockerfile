FROM base
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      build-essential curl gh git jq less nano openssh-client pkg-config procps python3 ripgrep unzip xz-utils zip zsh \
 && rm -rf /var/lib/apt/lists/*
COPY --from=node /opt/node /usr/local
ENV DEVCONTAINER=true LANG=C.UTF-8
