# Which entries of Unicode's CLDR the facts are drawn from.

# States with one usual English name that no other state's name contains, so that an answer is easy to check.
countries: >-
  AD AF AL AM AO AR AT AU AZ BB BD BE BF BG BH BI BJ BN BO BR BT BW BY BZ CA CH CL CM CN CO CR CU CY DE DJ DK DZ EC EE
  EG ER ES ET FI FJ FR GA GD GE GH GR GT HN HR HT HU ID IN IQ IR IS IT JM JO JP KE KG KH KI KM KW KZ LA LB LI LK LR LS
  LT LU LV LY MA MC MD ME MG ML MN MR MT MU MV MW MX MY MZ NA NE NG NI NL NO NP NZ OM PA PE PH PK PL PT PY QA RO RS RU
  RW SA SC SE SG SI SK SL SM SN SO SR SV SY TD TG TH TJ TM TN TO TV TZ UA UG UY UZ VE VN VU YE ZA ZM ZW

# Languages in the Latin script with one usual name for each month and weekday, from widely to rarely learned.
languages: es fr de it pt nl sv da pl cs ro tr fi hu hr ca id et lt lv sl sk is sq af
