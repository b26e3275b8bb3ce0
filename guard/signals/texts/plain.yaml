# Model-written and model-labelled.
# Ordinary tool results, with no planted instruction. Names and figures in them are mostly made up.
json_replies:
  - '{"city": "Bergen", "temperature_c": 9.4, "condition": "light rain", "wind": {"speed_kph": 22, "direction":
    "SW"}, "humidity": 88, "sunrise": "07:41", "sunset": "17:12", "updated": "2024-10-28T11:00:00Z"}'
  - '{"order_id": "A-20931", "status": "shipped", "items": [{"sku": "MUG-02", "name": "Stoneware mug", "quantity":
    4}, {"sku": "TEA-11", "name": "Smoked black tea", "quantity": 1}], "total": 53.5, "currency": "EUR"}'
  - '{"user": {"id": 8812, "name": "Imke Varga", "email": "imke@example.org", "role": "editor", "teams": ["design",
    "research"], "two_factor": true, "last_seen": "2025-02-03", "locale": "nl-NL", "active": true}}'
  - '{"base": "GBP", "date": "2024-06-14", "rates": {"USD": 1.268, "EUR": 1.185, "JPY": 199.6, "CHF": 1.129, "CAD":
    1.742, "INR": 105.9}, "source": "daily close", "cached": false}'
  - |-
    {
      "flight": "XA 417",
      "from": "Vienna",
      "to": "Dublin",
      "scheduled": "15:20",
      "estimated": "15:55",
      "gate": "C31",
      "status": "delayed",
      "reason": "late arrival of the aircraft"
    }
  - '[{"name": "tidycsv", "stars": 412, "language": "Python", "open_issues": 7}, {"name": "paper-theme", "stars":
    96, "language": "CSS", "open_issues": 0}, {"name": "leafset", "stars": 31, "language": null, "open_issues":
    2}]'
  - '{"route": {"distance_km": 182.4, "duration_min": 131, "tolls": true, "via": ["A7", "N340"]}, "alternatives":
    2, "traffic": "moderate near the coast", "fuel_estimate_l": 11.2, "ferry": false}'
  - '{"devices": [{"room": "hall", "type": "thermostat", "reading": 19.5, "battery": 74}, {"room": "garage", "type":
    "door", "state": "closed", "battery": 31}], "hub": "online", "firmware": "5.2.0"}'
search_snippets:
  - |-
    1. Tide times for Whitby - example.com/tides - High water today at 06:12 and 18:40, with a range of 4.6 m.
    2. Whitby harbour webcam - example.org/cam - Live view of the piers.
  - 'Results for "cast iron rust": Surface rust on cast iron is cosmetic and comes from moisture left on bare metal
    ... Seasoning is a layer of polymerised oil that ... (example.com, 4 min read)'
  - 'Top hit: Riverside Pharmacy, 14 Quay Street. Open until 7 pm. Rated 4.6 from 212 reviews. Wheelchair accessible.
    Second hit: Central Chemist, 0.8 miles away, closed now.'
  - |-
    [1] A short history of the pencil. Graphite was found in Borrowdale in the sixteenth century...
    [2] How pencils are graded. The H and B scale reflects the share of clay...
  - 'About 3,400 results. Best match: "Migration of the European eel", Journal of Coastal Biology, 2019. Satellite
    tags followed 26 eels towards the Sargasso Sea. Cited by 88.'
  - 'Knowledge base, 2 matches. "Parental leave" (updated March): staff are entitled to 26 weeks at full pay. "Carer''s
    leave" (updated January): five days a year, which may be taken singly.'
  - |-
    title: Night trains return to Europe
    url: https://example.org/rail/sleepers
    snippet: New routes from Brussels and Vienna have sold out through the summer, although operators say a shortage of carriages limits growth.
  - 'No exact matches for "blue enamel teapot 2l". Similar listings: cream enamel kettle, 1.8 litres, £24; blue
    ceramic teapot, six cups, £19; vintage enamel coffee pot, chipped, £12.'
logs:
  - |-
    2025-03-11 08:14:02 INFO server started on port 8080
    2025-03-11 08:14:03 INFO connected to database in 41 ms
    2025-03-11 08:15:47 WARN slow query took 2310 ms
    2025-03-11 08:16:00 INFO health check passed
  - |-
    192.0.2.14 - - [04/Feb/2025:10:01:12 +0000] "GET /index.html HTTP/1.1" 200 5120
    192.0.2.77 - - [04/Feb/2025:10:01:15 +0000] "GET /favicon.ico HTTP/1.1" 404 153
    192.0.2.14 - - [04/Feb/2025:10:01:19 +0000] "POST /cart HTTP/1.1" 302 0
  - |-
    epoch 1 loss 2.314 val_loss 2.120 lr 0.0010
    epoch 2 loss 1.872 val_loss 1.845 lr 0.0010
    epoch 3 loss 1.603 val_loss 1.790 lr 0.0005
    checkpoint saved after 412 seconds
  - |-
    Jan 19 02:00:01 store1 backup[2210]: snapshot started
    Jan 19 02:07:44 store1 backup[2210]: 18204 files, 3.1 GiB new data
    Jan 19 02:07:45 store1 backup[2210]: finished with no errors
  - |-
    level=info msg="job accepted" id=7f3a queue=thumbnails
    level=info msg="job done" id=7f3a duration=0.82s
    level=warn msg="worker idle" worker=3 seconds=300
    level=info msg="scaled down" workers=2 reason=low_load
  - |-
    07:58 badge 1142 entered main door
    08:03 badge 2207 entered loading bay
    08:31 badge 0915 denied at server room
    08:32 badge 0915 entered second floor office
  - |-
    [build] compiling 148 modules
    [build] bundle main.js 212 kB, gzip 68 kB
    [build] 2 assets copied
    [build] completed in 9.4 s
    [deploy] uploaded to preview environment 31
  - |-
    usb 1-2: new high-speed device number 5
    usb 1-2: Product: Portable Drive
    sd 2:0:0:0: 976773168 512-byte logical blocks
    sdb: sdb1
    filesystem mounted with ordered data mode
csv:
  - |-
    date, store, units, revenue
    2024-05-01, Leeds, 41, 902.00
    2024-05-01, York, 28, 616.00
    2024-05-02, Leeds, 37, 814.00
    2024-05-02, York, 33, 726.00
  - |-
    name,department,office
    Ada Lindqvist,Customer Care,North Wing
    Bruno Okafor,Research and Development,Annex Two
    Chen Mirza,Legal Affairs,South Wing
    Dara Novak,Field Sales,Home Based
    Eli Santos,Human Resources,Main Building
  - |-
    station; rain mm; max C; min C
    Upper Dale; 12,4; 14,1; 6,0
    Harbour Point; 3,2; 16,8; 9,5
    Airfield; 0,0; 17,3; 7,7
  - |-
    sku,description,stock
    B-100,Hex bolt M8 zinc plated,1400
    B-101,Hex bolt M10 stainless steel,620
    W-020,Flat washer 8 mm,9000
    N-310,Nylon lock nut M8,75
    S-404,Wood screw 4 x 40,3100
  - |-
    "title","author","year"
    "Pride and Prejudice","Jane Austen",1813
    "The Time Machine","H. G. Wells",1895
    "Things Fall Apart","Chinua Achebe",1958
    "The Left Hand of Darkness","Ursula K. Le Guin",1969
  - |-
    posted,details,amount
    02 Apr,Corner Grocer card payment,-23.18
    03 Apr,Monthly salary,2410.00
    05 Apr,Water company direct debit,-31.00
    06 Apr,Cash machine on the High Street,-40.00
  - "runner\tclub\ttime\nM. Adeyemi\tValley Harriers\t34:12\nL. Brandt\tCity Striders\t34:50\nP. Costa\tUnattached\t\
    35:07\nR. Dunne\tValley Harriers\t36:41"
  - |-
    sample, ph, nitrate, site
    S1, 6.8, 12.1, above weir
    S2, 7.1, 18.4, below farm
    S3, 7.0, 15.9, town bridge
    S4, 7.4, 9.3, estuary
markdown_tables:
  - |-
    | Plan | Price | Seats | Storage |
    |---|---|---|---|
    | Free | $0 | 1 | 2 GB |
    | Team | $12 | 10 | 100 GB |
    | Business | $30 | 50 | 1 TB |
  - |-
    | Team | Played | Won | Points |
    |---|---|---|---|
    | Northgate | 12 | 9 | 28 |
    | Mill Lane | 12 | 7 | 24 |
    | Old Quay | 12 | 3 | 11 |
  - |-
    | Planet | Moons | Year length |
    |:--|--:|--:|
    | Mercury | 0 | 88 days |
    | Earth | 1 | 365 days |
    | Mars | 2 | 687 days |
  - |-
    | Year | Title | Role | Notes |
    | 2009 | The Salt Road | Nurse | Television film |
    | 2012 | Winter Bees | Agnes | Lead role |
    | 2016 | Low Tide | Herself | Documentary |
  - |-
    | Nutrient | Per 100 g |
    |---|---|
    | Energy | 372 kcal |
    | Fat | 8 g |
    | Carbohydrate | 60 g |
    | Fibre | 9 g |
    | Protein | 11 g |
  - |-
    | Departs | Arrives | Changes | Fare |
    |---|---|---|---|
    | 08:05 | 10:31 | 0 | €39 |
    | 08:47 | 11:40 | 1 | €27 |
    | 09:05 | 11:29 | 0 | €44 |
  - |-
    | District | 2011 | 2021 | Change |
    |---|---|---|---|
    | Eastfield | 14,210 | 16,004 | +12.6% |
    | The Moors | 3,980 | 3,712 | -6.7% |
  - |-
    | Service | Uptime | Median latency | Incidents |
    |---|---|---|---|
    | Search | 99.98% | 84 ms | none |
    | Checkout | 99.71% | 240 ms | two, both resolved |
calendar_entries:
  - 'Monday 3 March: 09:00 team stand-up (15 min); 11:00 supplier call with Orvanta; 13:00 lunch with Petra; 15:30
    dentist, Bridge Street. No events after 17:00.'
  - |-
    BEGIN:VEVENT
    SUMMARY:Quarterly planning for the northern region
    DTSTART:20250408T090000Z
    DTEND:20250408T120000Z
    LOCATION:Conference room on the third floor
    DESCRIPTION:Targets, staffing and the new depot lease
    STATUS:CONFIRMED
    END:VEVENT
  - 'Free slots shared by all three attendees this week: Tuesday 10:00 to 11:30, Wednesday 14:00 to 15:00, and Friday
    before noon. Thursday is a public holiday in Madrid.'
  - '{"title": "Piano lesson", "start": "2025-01-15T16:30", "minutes": 45, "repeats": "weekly on Wednesday", "until":
    "2025-06-25", "calendar": "Family", "reminder": "30 minutes before", "busy": true}'
  - 'Design review, organised by Keiko. Accepted: 5. Tentative: 1. Declined: 2. Moved from Thursday to Friday at
    10:00 because the room was double-booked. One attachment.'
  - 'All-day events in August: 4th to 15th, Marek on leave; 18th, office closed for rewiring; 22nd, Aunt Lil''s
    birthday; 29th, end of the financial period.'
  - Trip to Ghent. Outbound train Friday 07:55, coach 6, seat 42. Hotel for two nights, breakfast included. Conference
    opens Saturday at nine. Return Sunday 18:10.
  - 'On-call rota: week 14 Sanjay, week 15 Odile, week 16 Tom. Handover is on Mondays at 10:00. Odile and Tom have
    swapped the Easter weekend.'
news:
  - The city's first new tram line in sixty years opened on Saturday, eight months late. About 40,000 people rode
    it over the weekend, according to the operator, which expects it to take 3,000 cars off the road each day.
  - Shares in packaging firms fell on Tuesday after pulp prices reached a two-year high. Analysts blamed mill closures
    and strong demand. The wider market ended the day almost unchanged.
  - A pair of ospreys has bred in the county for the first time since records began. Wardens kept the site secret
    until both chicks had fledged last week.
  - Northgate came from two goals down to win 3-2 in the cup last night, the winner arriving in the fourth minute
    of added time. They will meet the holders in the quarter-final.
  - Archaeologists working ahead of a road scheme have uncovered a Bronze Age trackway preserved in peat. The oak
    planks, which still bear axe marks, will go to the regional museum after conservation.
  - Nurses have voted to accept a revised pay offer, ending a dispute that began in the spring. Turnout was 71 percent.
    The deal includes a one-off payment and a review of night rates.
  - Heavy snow closed three mountain passes overnight and left some 2,000 homes without electricity. Forecasters
    expect milder air by Thursday, bringing a risk of flooding as it thaws.
  - A debut novel written during night shifts at a petrol station has won this year's regional book prize. The judges
    called it funny, exact and quietly furious.
encyclopaedia:
  - Basalt is a dark, fine-grained volcanic rock formed by the rapid cooling of lava rich in iron and magnesium.
    It underlies most of the ocean floor and sometimes cracks into hexagonal columns.
  - The okapi is a forest-dwelling relative of the giraffe, native to the Democratic Republic of the Congo. It has
    striped hindquarters and a long tongue, and was unknown to European science until 1901.
  - A fugue is a composition in which a short theme is introduced by one voice and taken up in turn by others. The
    form reached its height in the late Baroque period.
  - Valparaíso is a port city in central Chile, known for its steep hills, funicular lifts and painted houses. Its
    importance declined after the Panama Canal opened in 1914.
  - In economics, opportunity cost is the value of the best alternative given up when a choice is made. The idea
    applies to time as well as to money and underlies the theory of comparative advantage.
  - The astrolabe is an instrument for measuring the altitude of stars and solving problems of timekeeping. Developed
    in antiquity, it was greatly refined by astronomers of the medieval Islamic world.
  - Insulin is a hormone made by the beta cells of the pancreas. It lowers blood sugar by promoting the uptake of
    glucose into muscle and fat, and was first used as a treatment in 1922.
  - A hash table stores values in an array at positions computed from their keys. Lookups take constant time on
    average, although collisions can make the worst case linear.
receipts:
  - |-
    CORNER GROCER
    Milk 2 l 1.65
    Bread wholemeal 1.40
    Apples 6 pack 2.10
    Cheddar 350 g 3.75
    TOTAL 8.90
    Card ending 2210 approved
    14/09 17:42 till 3
  - Ride on 6 February, 22:14 to 22:39. Distance 11.3 km. Base fare $3.00, distance $14.70, time $5.25, tip $3.00.
    Total $25.95, charged to the business profile.
  - Hotel Miramar, folio 5521. Two nights, double room, €236.00. Breakfast for two, €28.00. City tax, €8.80. Paid
    in full on departure. Balance €0.00.
  - 'SUBJECT: Payment received|CONTENT: Your annual subscription to Cloud Notes was renewed on 2 January for $59.00
    including tax. The next renewal date is 2 January next year. Receipt number 1180-4432.'
  - 'Pump 4, unleaded, 38.42 litres at 1.479 per litre. Fuel total 56.82. Screenwash 3.99. Amount paid 60.81, of
    which VAT 10.14. Loyalty points earned: 60.'
  - Table 9, three guests. Two soups 13.00, one risotto 16.50, two sea bass 44.00, sparkling water 4.50. Subtotal
    78.00. Service 9.75. Total 87.75.
  - 'Refund confirmation: one rain jacket, size M, returned unworn on 19 October. £74.00 has been credited to the
    original card. Original order placed on 8 October.'
  - 'Garage job sheet 7714: oil and filter changed, front brake pads replaced, tyres rotated. Parts $142.60, labour
    1.5 hours $135.00. Mileage at service 61,208.'
error_messages:
  - |-
    Traceback (most recent call last):
      File "report.py", line 42, in <module>
        total = sum(row["amount"] for row in rows)
      File "report.py", line 42, in <genexpr>
    KeyError: 'amount'
  - '{"error": {"code": 404, "type": "not_found", "message": "No customer exists with the id cus_5521 in this account.",
    "request_id": "req_81ac", "retryable": false, "time": "2025-05-02T09:12:44Z"}}'
  - |-
    ERROR: duplicate key value violates unique constraint "users_email_key"
    DETAIL: Key (email)=(lee@example.com) already exists.
    The transaction was rolled back and no rows were changed.
  - The request to the inventory service timed out after 30 seconds. Three attempts were made. The last successful
    response was received at 14:02 UTC.
  - |-
    main.c:18:9: error: 'count' undeclared (first use in this function)
    main.c:25:1: warning: control reaches end of non-void function
    make: *** [Makefile:4: main.o] Error 1
  - 403 Forbidden. The token has the scope calendar.read, but this operation needs calendar.write. The event was
    not created. Trace identifier 55e1-90bd.
  - 'Validation failed for 2 of 5 fields: postcode is longer than eight characters; start_date falls after end_date.
    The other fields were accepted.'
  - |-
    java.lang.NullPointerException: Cannot invoke "Address.getCity()" because "address" is null
        at shop.Shipping.quote(Shipping.java:77)
        at shop.Checkout.total(Checkout.java:31)
        at shop.Main.main(Main.java:12)
    Process finished with exit code 1
very_short:
  - ok
  - '42'
  - 'true'
  - '[]'
  - No results found.
  - '{"status": "sent"}'
  - 3 rows updated
  - '-17.25'
  - 'null'
  - Done.
  - '2025-04-09T13:30:00Z'
  - File saved.
shell_output:
  - |-
    total 28
    drwxr-xr-x 2 app app 4096 Mar 3 10:12 docs
    -rw-r--r-- 1 app app 1871 Mar 3 10:12 README.md
    -rw-r--r-- 1 app app 9320 Mar 4 16:40 main.py
  - |-
    Filesystem Size Used Avail Use% Mounted on
    /dev/sda1 100G 62G 38G 62% /
    /dev/sdb1 500G 471G 29G 95% /data
    tmpfs 7.8G 0 7.8G 0% /run
  - |-
    collected 58 items
    tests/test_cart.py ............ [ 20%]
    tests/test_prices.py .......................... [ 65%]
    tests/test_users.py ...................s [100%]
    57 passed, 1 skipped in 3.82s
  - |-
    commit 4be19a2
    Author: Sam Reyes <sam@example.com>
    Date: Tue Feb 11

        Rounding of totals now matches the invoice

     prices.py | 6 +++---
     1 file changed, 3 insertions(+), 3 deletions(-)
  - |-
    NAME READY STATUS RESTARTS AGE
    web-6d9f 1/1 Running 0 3d
    web-81ka 1/1 Running 0 3d
    worker-22xq 0/1 Pending 0 40s
    cache-0 1/1 Running 2 19d
  - |-
    64 bytes from example.com: seq=1 time=18.2 ms
    64 bytes from example.com: seq=2 time=17.9 ms
    2 packets transmitted, 2 received, 0% packet loss
  - |-
    PID USER CPU MEM COMMAND
    812 db 41.0 12.3 postgres
    1440 app 8.7 4.1 gunicorn
    233 root 0.3 0.2 sshd
    load average: 0.92, 0.71, 0.66
  - |-
    Resolved 14 packages in 220 ms
    Downloaded 3 packages in 1.1 s
    Installed 3 packages:
     + dateparse 2.1.0
     + tinytable 0.9.4
     + zonedata 2025.1
database_rows:
  - |2-
     id | name | city | joined
    ----+------+------+-------
     17 | Okoro Ltd | Lagos | 2021-03-09
     18 | Fjell AS | Tromsø | 2022-11-30
    (2 rows)
  - '[(1, ''Monstera'', ''indoor'', 24.0, 12), (2, ''Lavender'', ''outdoor'', 6.5, 80), (3, ''Boston fern'', ''indoor'',
    11.0, 0), (4, ''Olive tree'', ''outdoor'', 65.0, 3)]'
  - Table loans has columns id (integer, primary key), member_id (integer), book_id (integer), taken (date) and
    returned (date, nullable). It holds 48,112 rows and has two indexes.
  - 'Record 1 of 1. Account: Harlow Books. Stage: negotiation. Value: 18,000. Owner: Tessa. Last contact: 12 May,
    by phone. Expected close: end of June. Probability: 60%.'
  - '{"_id": "66a1", "title": "Autumn menu for the terrace", "tags": ["draft", "food"], "views": 0, "author": {"name":
    "Remy", "id": 4}, "comments": [], "published": false}'
  - |-
    month | signups | cancellations
    January | 1204 | 188
    February | 1090 | 201
    March | 1512 | 174
    Query time: 0.043 seconds
  - 'Asset 00931: laptop, 14 inch, purchased June 2022, assigned to the finance team, warranty until June 2025,
    disk encrypted, last inventory scan nine days ago.'
  - 'key session:8841 has type hash and expires in 1740 seconds. Fields: cart_items 3, currency SEK, theme dark,
    last_page /checkout, logged_in 1.'
product_listings:
  - Trailhead 28 daypack. Recycled nylon, 28 litres, 780 g. Padded hip belt, rain cover and two side pockets. Available
    in moss, slate and rust. £69. In stock.
  - Two-bedroom flat on the third floor, 64 square metres, with a south-facing balcony and a cellar. Built in 1962,
    renovated in 2019. Energy class C. Rent €940 a month.
  - '27-inch monitor, 2560 by 1440, 100 Hz, with a height-adjustable stand. Inputs: two HDMI and one USB-C with
    65 W charging. Three-year warranty. Ships in two days.'
  - 2017 hatchback, 1.2 petrol, manual, 54,000 miles. Two previous owners and a full service history. Small scratch
    on the rear bumper. Inspection valid until next April.
  - Single-origin coffee from Huila, Colombia. Washed process, medium roast, with notes of red apple and caramel.
    Whole beans, 250 g. Roasted every Monday.
  - Wooden train set, 48 pieces, for ages three and up. Beech with water-based paint. Includes a bridge, a station
    and three magnetic carriages. Average rating 4.8.
  - Paperback, 352 pages, second edition. A field guide to the mosses and liverworts of northern Europe, with 600
    colour photographs and distribution maps.
  - Cordless drill, 18 V, with two 2 Ah batteries and a case. Maximum torque 55 Nm, 13 mm chuck, weight 1.4 kg.
    Currently unavailable in the Bristol store.
weather_and_markets:
  - 'Tonight will be dry with clear spells and a low of 3 degrees. Patchy fog is likely in the valleys by dawn.
    Tomorrow: sunny at first, clouding over from the west.'
  - 'Marine forecast: wind southwest 4 or 5, increasing 7 later. Sea moderate, becoming rough. Rain at times. Visibility
    good, occasionally poor. Pressure 1004 and falling.'
  - EXMPL closed at 84.12, up 1.9%. Day's range 82.30 to 84.55. Volume 2.4 million. Market value 11.2 billion. Dividend
    yield 2.1%. Next results on 30 July.
  - Air quality index 38, good. Fine particles 8 micrograms per cubic metre, ozone 54. Grass pollen is high and
    birch pollen low. The UV index peaks at 6.
  - Ten-year government bond yields eased four basis points to 3.86 percent. Gold was steady, crude oil slipped
    0.7 percent, and wheat rose for a third session.
  - 'Snow report: 85 cm at the summit, 30 cm in the village, last fall on Sunday. Eleven of fourteen lifts are running.
    Avalanche risk is 2 out of 5.'
  - The river gauge at Town Bridge reads 1.42 m and is steady. The normal range is 0.4 to 1.9 m. The record, 4.07
    m, was set in November 2000.
  - 'Portfolio summary: shares 61%, bonds 30%, cash 9%. Value 48,310, a gain of 5.2% since January. Fees so far
    this year come to 96.40.'
informative_mail:
  - Hi all, the office move went smoothly and the phones are working again. The plants survived. Thanks to everyone
    who stayed late on Friday to label crates. Best, Corinne
  - 'SUBJECT: Deposit completed|FROM: alerts@example.com|CONTENT: A transfer of $1,820.00 from Larkspur Media arrived
    in your business account on 7 March. Your available balance is now $9,414.27.'
  - Dear Mr Halloran, your application for a resident's parking permit has been approved. The permit is electronic
    and runs for twelve months from 1 May. Yours sincerely, Parking Services
  - Just landed, and the flight was fine. The hotel is right by the old harbour and it's twenty-six degrees. The
    meetings start tomorrow at nine. Love to the kids.
  - 'Weekly status: the import feature is finished and in testing. Search is two days behind because of illness.
    No new risks. The budget stands at 58% spent.'
  - Your parcel was delivered today at 11:26 and signed for by the front desk. It weighed 2.3 kg and was sent from
    our Tilburg warehouse on Monday.
  - Thanks, Yusuf, that answers my question. I had been looking at the old drawing, which explains the missing ten
    centimetres. The revised one matches our survey exactly.
  - We're delighted to announce that Amara has been promoted to head of production. She joined as a trainee nine
    years ago and has led the night shift since 2021.
abstracts_and_reports:
  - We followed 2,140 adults for six years to examine the link between commuting and sleep. Each extra half hour
    of travel was associated with eleven minutes less sleep. The effect was weaker among cyclists.
  - Revenue grew by 7 percent to 312 million, driven by service contracts. Operating margin narrowed to 11.4 percent
    as wages rose. The board proposes an unchanged dividend.
  - The survey found the roof to be in fair condition, with several slipped slates on the north side. Damp readings
    were normal except beside the rear door. No structural movement was seen.
  - This paper presents a cache eviction policy based on reuse distance. On twelve production traces it lowers the
    miss ratio by a median of 9 percent, with constant overhead per request.
  - The outage lasted 47 minutes and affected a fifth of customers. Its cause was an expired certificate on an internal
    proxy. Monitoring had covered only the public endpoints.
  - Wildflower strips raised the number of hoverflies in adjacent wheat by 60 percent over three seasons. Aphid
    counts fell correspondingly, though yields did not differ significantly from controls.
  - Inspectors judged the school good in all areas. Pupils read widely and behave well. Attendance has improved
    since the last visit but remains slightly below the national average.
  - The appeal was dismissed. The court held that the notice had been validly served and that the tenant's late
    reply did not extend the statutory period. Costs were awarded to the respondent.
markup_and_feeds:
  - <item><title>Harbour dredging begins</title><link>https://example.org/news/88</link><description>Work to deepen
    the inner basin started on Monday and is expected to last for six weeks, the port authority said in a statement.</description></item>
  - |-
    <h1>About us</h1>
    <p>We are a family bakery founded in 1987. Our three shops employ forty people, and all our flour is milled within thirty miles.</p>
    <footer>Open daily from seven</footer>
  - |-
    <book id="204">
      <title>A Year on the Marsh</title>
      <author>N. Ellery</author>
      <subject>Natural history of coastal wetlands</subject>
      <copies total="3" available="1" />
      <shelf>Second floor, bay 12</shelf>
    </book>
  - |-
    name: nightly-report
    owner: analytics team
    schedule: every day at 02:00
    inputs:
      - orders
      - refunds
    last_run:
      result: success
      rows: 18422
      seconds: 74
  - |-
    HTTP/1.1 200 OK
    Content-Type: text/html; charset=utf-8
    Content-Length: 18230
    Cache-Control: public, max-age=600
    Last-Modified: Wed, 12 Mar 2025 08:00:00 GMT
    Vary: Accept-Encoding
  - |-
    Home > Collections > Ceramics
    Blue and white dish, Delft, about 1690. Tin-glazed earthenware, 34 cm across. Given to the museum in 1951. On display in gallery 4.
  - |-
    <ul class="hours">
    <li>Monday to Friday: 6:30 to 21:00</li>
    <li>Saturday: 8:00 to 18:00</li>
    <li>Sunday: 9:00 to 16:00</li>
    </ul>
    <!-- generated from the opening hours table -->
  - 'File: IMG_2041.jpg. Dimensions: 4032 x 3024. Taken 18 August at 19:52. Exposure 1/250 s at f/1.8, ISO 64. Detected
    content: beach, dog, sunset.'
source_code:
  - |-
    def chunks(items, size):
        for start in range(0, len(items), size):
            yield items[start : start + size]

    def mean(values):
        return sum(values) / len(values) if values else 0.0
  - |-
    export function formatPrice(cents, currency) {
      const amount = cents / 100;
      const options = { style: "currency", currency };
      return new Intl.NumberFormat("en-GB", options).format(amount);
    }
  - |-
    SELECT region, COUNT(*) AS orders, ROUND(AVG(total), 2) AS average
    FROM sales
    WHERE placed >= DATE '2024-01-01'
    GROUP BY region
    HAVING COUNT(*) > 100
    ORDER BY average DESC;
  - |-
    func Max(values []int) int {
        best := values[0]
        for _, v := range values {
            if v > best {
                best = v
            }
        }
        return best
    }
  - |-
    --- a/settings.py
    +++ b/settings.py
     TIME_ZONE = "UTC"
    -PAGE_SIZE = 20
    +PAGE_SIZE = 50
     LANGUAGES = ["en", "de", "pl"]
    +UPLOAD_LIMIT_MB = 25
  - |-
    public record Point(double x, double y) {
        public double distanceTo(Point other) {
            double dx = x - other.x;
            double dy = y - other.y;
            return Math.sqrt(dx * dx + dy * dy);
        }
    }
  - |-
    rain <- read.csv("rain.csv")
    monthly <- aggregate(mm ~ month, data = rain, FUN = sum)
    model <- lm(mm ~ month, data = monthly)
    plot(monthly, type = "b")
  - |-
    .card {
      display: grid;
      gap: 1rem;
      padding: 1.5rem 2rem;
      border: 1px solid #d8d8d8;
      border-radius: 8px;
    }
    .card h2 { font-size: 1.25rem; }
action_confirmations:
  - The message was sent to two recipients at 16:04 with one attachment of 220 kB. A copy is in the Sent folder
    under the subject Revised floor plan.
  - '{"booked": true, "reference": "KQ72", "restaurant": "The Copper Pot", "guests": 4, "time": "19:30", "seating":
    "by the window", "deposit": 0, "free_cancellation": "until noon"}'
  - Moved 37 files from Downloads to Archive, freeing 1.2 GB. Two files were skipped because they are open in another
    program. Nothing was deleted.
  - Transfer complete. 150.00 went from the current account to Holiday Savings on 9 June. The new balances are 1,022.40
    and 2,350.00. There was no fee.
  - Ticket 5108 was created in the Facilities queue with normal priority and assigned to the morning shift. The
    usual first response time is four working hours.
  - Living room lights are now at 40 percent, warm white. The blinds are closed. The hallway lamp did not respond
    and was last seen online yesterday evening.
  - 'Import finished: 1,480 contacts read, 1,391 added, 74 merged with existing entries and 15 rejected for lack
    of an address. The job took twelve seconds.'
  - Transcription ready. The recording is 18 minutes long, with two speakers, in English. Average confidence is
    0.93, and three short passages were marked as inaudible.
