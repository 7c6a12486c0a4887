project('widget', 'c')
widget = shared_library('widget', 'widget.c')
foreach name : ['paints', 'skips']
  test(name, executable(name, name + '.c', link_with: widget))
endforeach
