# Go. Debian's is too old to switch toolchains, but it can download one as a module.
ARG GO_VERSION="VERSION"
RUN apt-get update \
 && apt-get install -y --no-install-recommends golang-go \
 && toolchain="golang.org/toolchain@v0.0.1-${GO_VERSION}.linux-$(go env GOARCH)" \
 && (cd /tmp && GOPATH=/tmp/go go mod download -modcacherw "$toolchain") \
 && mv "/tmp/go/pkg/mod/$toolchain" /usr/local/go \
 && chmod +x /usr/local/go/bin/* /usr/local/go/pkg/tool/*/* \
 && find /usr/local/go -name _go.mod -execdir cp _go.mod go.mod ';' \
 && ln -s /usr/local/go/bin/* /usr/local/bin/ \
 && apt-get purge -y --auto-remove golang-go \
 && rm -rf /tmp/go /var/lib/apt/lists/* \
 && /usr/local/bin/go version
ENV PATH=$PATH:/home/dev/go/bin
