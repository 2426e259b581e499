# The documentation site. nbdev-docs writes nbdev.yml and sidebar.yml beside this file.
project:
  type: website

format:
  html:
    theme:
      light: cosmo
      dark: darkly
    toc: true
    code-overflow: wrap
    grid:
      body-width: 1000px

website:
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
