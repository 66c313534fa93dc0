argument_specs:
  main:
    options:
      app_port: {required: true}
