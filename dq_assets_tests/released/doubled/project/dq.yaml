name: story
timezone: America/New_York
owners: {data-team: {}}

