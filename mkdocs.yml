site_name: synthmon
site_description: Self-hosted monitoring that signs in to your site and uses it as a customer would
site_dir: build/manual
use_directory_urls: false
hooks: [scripts/mkdocs_hooks.py]

theme:
  name: material
  font: false # The theme's own fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [assets/manual.css]
extra_javascript: [assets/search.js]

plugins:
  - search:
      separator: '[\s\-.,:;=/()\[\]{}"]+' # so that `verdicts` finds `alerts.verdicts`

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

# `make docs` turns each of these warnings into an error.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - first-check.md
  - Write checks:
      - write-a-flow.md
      - write-a-flow-step-by-step.md
      - generate-flows.md
      - import-checks.md
      - sign-in.md
      - keep-secrets.md
      - reach-a-private-site.md
      - monitor-an-assistant.md
      - check-an-api.md
      - watch-jobs-and-services.md
      - use-python.md
  - Work with results:
      - when-a-check-fails.md
      - review-a-heal.md
      - use-a-model.md
      - gate-a-pull-request.md
  - Run in production:
      - schedule-checks.md
      - get-alerts.md
      - quiet-alerts.md
      - use-the-dashboard.md
      - publish-a-status-page.md
      - deploy-to-ec2.md
      - check-from-other-locations.md
      - keep-it-running.md
  - Reference:
      - keys.md
      - commands.md
      - results.md
      - rules.md
      - glossary.md
  - About:
      - what-it-can-miss.md
      - measure-it.md
      - architecture.md
      # The hooks bring these three in from outside docs/.
      - benchmarks.md
      - contributing.md
      - changelog.md
