load_from:
  - python_module:
      module_name: dq_assets.definitions
      attribute: defs
      location_name: dq_assets
