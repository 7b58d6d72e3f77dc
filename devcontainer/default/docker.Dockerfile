# The Docker client. Before Debian 13 it is packaged with the engine, which is left out.
RUN apt-get update \
 && { apt-get install -y --no-install-recommends docker-cli \
      || (cd /tmp && apt-get download docker.io && dpkg-deb --fsys-tarfile docker.io_*.deb | tar -xC / ./usr/bin/docker); } \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
 && docker --version
