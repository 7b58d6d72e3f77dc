# Java and Maven from SDKMAN, or Debian's if SDKMAN's site cannot be reached.
ENV SDKMAN_DIR=/usr/local/sdkman
ENV PATH=$SDKMAN_DIR/candidates/java/current/bin:$SDKMAN_DIR/candidates/maven/current/bin:$PATH
RUN { curl -fsSL --connect-timeout 15 -o /tmp/install "https://get.sdkman.io?rcupdate=false" \
      && bash /tmp/install \
      && bash -c '. "$SDKMAN_DIR/bin/sdkman-init.sh" && sdk install java && sdk install maven' \
      && chmod -R a+w "$SDKMAN_DIR" \
      && echo '. "$SDKMAN_DIR/bin/sdkman-init.sh"' >> /etc/zsh/zshrc; } \
 || { echo "ralph: warning: SDKMAN could not be installed, so the sandbox has Debian's Java." >&2 \
      && mkdir -p /usr/share/man/man1 \
      && apt-get update && apt-get install -y --no-install-recommends default-jdk-headless maven; } \
 && rm -rf /tmp/install /var/lib/apt/lists/* \
 && java -version
