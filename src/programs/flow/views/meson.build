configure_file(output: 'page_style.h', configuration: {
  'PAGE_STYLE': '"' + ' '.join(import('fs').read('page.css').split()).replace('"', '\\"') + '"',
})

views_needs = [flow, flow_model]
flow_views = declare_dependency(dependencies: views_needs,
  link_with: static_library('flow_views', dependencies: views_needs, c_args: '-Wno-overlength-strings', sources: [
    'blocks.c',
    'diff.c',
    'format.c',
    'list.c',
    'report.c',
    'show.c',
    'stats.c',
    'summary.c',
    'terminal.c',
    'timeline.c',
    'verify.c',
    'views.c',
  ]))
