def build(visits):
    return visits.groupby("page", as_index=False).size().assign(link=lambda rows: [f"/{p}" for p in rows["page"]])
