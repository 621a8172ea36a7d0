import pandas as pd


def build(ads: pd.DataFrame, sales: pd.DataFrame) -> pd.DataFrame:
    daily = ads.merge(sales, how="left", left_on=["spent_on", "channel"], right_on=["order_date", "channel"])
    daily["week"] = daily["spent_on"] - pd.to_timedelta(daily["spent_on"].dt.day_of_week, unit="D")
    weekly = daily.groupby(["week", "channel"], as_index=False)[["spend", "net"]].sum().round({"spend": 2, "net": 2})
    weekly["net_per_dollar"] = (weekly["net"] / weekly["spend"].where(weekly["spend"] > 0)).round(2)
    return weekly
