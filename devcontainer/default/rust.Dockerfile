# Rust from rustup, or Debian's if rustup's site cannot be reached.
ENV RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH:/home/dev/.cargo/bin
RUN { curl -fsSL --connect-timeout 15 -o /tmp/install https://sh.rustup.rs \
      && CARGO_HOME=/usr/local/cargo sh /tmp/install -y --no-modify-path --profile minimal -c clippy -c rustfmt \
      && chmod -R a+w "$RUSTUP_HOME"; } \
 || { echo "ralph: warning: rustup could not be installed, so the sandbox has Debian's Rust." >&2 \
      && apt-get update && apt-get install -y --no-install-recommends cargo; } \
 && rm -rf /tmp/install /var/lib/apt/lists/* \
 && cargo --version
