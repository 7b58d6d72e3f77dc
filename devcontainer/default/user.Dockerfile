# The user has no sudo. What it installs with npm or pip goes under ~/.local.
RUN if taken=$(id -nu 1000 2>/dev/null); then userdel "$taken"; fi \
 && groupadd --non-unique --gid 1000 dev \
 && useradd --uid 1000 --gid dev --create-home --shell /usr/bin/zsh dev \
 && printf '%s\n' 'HISTFILE=${HISTFILE:-~/.zsh_history} HISTSIZE=10000 SAVEHIST=10000' 'setopt inc_append_history' \
      'bindkey -e' "PROMPT='%F{yellow}sandbox%f %~ %# '" > /home/dev/.zshrc \
 && echo 'prefix=/home/dev/.local' > /home/dev/.npmrc \
 && chown -R dev:dev /home/dev
ENV SHELL=/usr/bin/zsh PATH=$PATH:/home/dev/.local/bin
USER dev
