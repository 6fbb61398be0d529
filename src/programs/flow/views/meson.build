configure_file(output: 'page_style.h', configuration: {
  'PAGE_STYLE': '"' + ' '.join(import('fs').read('page.css').split()).replace('"', '\\"') + '"',
})

views_needs = [flow, flow_model]
flow_views = declare_dependency(dependencies: views_needs,
  link_with: static_library('flow_views', dependencies: views_needs, c_args: '-Wno-overlength-strings', sources: [
    'diff.c',
    'list.c',
    'page.c',
    'passage.c',
    'phrase.c',
    'report.c',
    'show.c',
    'stats.c',
    'story.c',
    'summary.c',
    'terminal.c',
    'verify.c',
    'views.c',
  ]))
