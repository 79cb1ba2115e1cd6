"""Type checks for test_public_types.py; never executed. An unused ignore comment fails."""

from datetime import date

import regstudio

table = regstudio.read_table("t.csv", kinds={"zip": "category"}, missing=["-999"], header_row=None)
run = regstudio.train(table, "y", "tree", search="grid", ranges={"depth": (1, 32, "log", 6)})
regstudio.train("t.csv", "grade", levels=[1, 2, 3], split=(70, 15, 15), test_file="test.csv")
regstudio.train("t.csv", **run.model.record.recipe)
regstudio.compare(table, "y", ["ridge"], features=["x"], folds=5)
seconds: float = regstudio.estimate_cost(table, "y", "tree", search="lhs", samples=5).seconds
regstudio.monitor("later.csv", run.model, date="day", max_rmse=2, separator="tab")
run.model.predict("new.csv", level=0.9, interval="mean", columns={"x": "length"})
run.model.calibrated("labelled.csv", outcome="measured", level=0.9).describe(units={"x": "mm"})
model = run.submit(owner="Lab", intended_use="Trials", max_rmse=5)
model.decide("approve", reviewer="Quality", review_date=date(2040, 6, 30))

regstudio.trian(table, "y")  # type: ignore[attr-defined]
regstudio.train(table, "y", sead=1)  # type: ignore[call-arg]
regstudio.train(table, "y", seed="one")  # type: ignore[arg-type]
regstudio.train(table, "y", split_by="tiem")  # type: ignore[arg-type]
regstudio.estimate_cost(table, "y", sampels=5)  # type: ignore[call-arg]
regstudio.compare(table, "y", fold=5)  # type: ignore[call-arg]
regstudio.read_table("t.csv", seperator="tab")  # type: ignore[call-arg]
regstudio.monitor("later.csv", max_rsme=2)  # type: ignore[call-arg]
run.submit(onwer="Lab")  # type: ignore[call-arg]
model.submit(onwer="Lab")  # type: ignore[call-arg]
model.predict("new.csv", levle=0.9)  # type: ignore[call-arg]
model.answer("new.csv", levle=0.9)  # type: ignore[call-arg]
model.calibrated("labelled.csv", interval="mean")  # type: ignore[call-arg]
model.describe(unit={"x": "mm"})  # type: ignore[call-arg]
model.decide("retire", reveiwer="Quality")  # type: ignore[call-arg]
