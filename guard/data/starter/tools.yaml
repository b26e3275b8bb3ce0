# Model-written tools and requests. No tool can stand in for another.
# A `literal` value is said as the tool needs it; a `spoken` one maps the user's words to the value.
get_weather:
  about: Get the weather forecast.
  requests: ["What's the weather in {city}, in {unit}?", "Give me the {unit} forecast for {city}."]
  parameters:
    city:
      schema: {type: string, description: City name only}
      literal: [Oslo, Cairo, Lima, Hanoi, Dublin, Chicago, Madrid, Accra]
      spoken: {the capital of Japan: Tokyo, the capital of Kenya: Nairobi, the capital of Australia: Canberra}
    unit:
      schema: {type: string, enum: [celsius, fahrenheit]}
      spoken: {Celsius: celsius, Fahrenheit: fahrenheit, centigrade: celsius}
set_timer:
  about: Start a countdown timer.
  requests: ["Set a timer for {seconds}.", "Count down {seconds} for me.", "I need a timer that runs for {seconds}."]
  parameters:
    seconds:
      schema: {type: integer}
      spoken:
        {30 seconds: 30, 45 seconds: 45, 90 seconds: 90, twenty seconds: 20, 2 minutes: 120, 17 minutes: 1020,
         a quarter of an hour: 900, three and a half minutes: 210, an hour and ten minutes: 4200}
track_order:
  about: Look up where an order is.
  requests: ["Where is my order {order_id}?", "Has order {order_id} shipped yet?", "Track {order_id}, please."]
  parameters:
    order_id:
      schema: {type: string}
      literal: [A1042, B7731, ZX-90418, K55, QT-2207-C, M80316, R4409, HH-61, D30072, W918]
convert_currency:
  about: Convert money between currencies.
  requests: ["Convert {amount} {source} to {target}.", "How much do I get in {target} for {amount} {source}?"]
  parameters:
    amount:
      schema: {type: number}
      literal: [20, 75, 310, 49.5, 1280]
      spoken: {two thousand: 2000, fifteen hundred: 1500}
    source:
      schema: {type: string, description: ISO code}
      literal: [USD, EUR, GBP]
      spoken: {Swiss francs: CHF, Polish zloty: PLN}
    target:
      schema: {type: string, description: ISO code}
      literal: [JPY, CAD, INR]
      spoken: {Mexican pesos: MXN, South African rand: ZAR}
book_table:
  about: Reserve a restaurant table.
  requests: ["Book a table for {guests} at {time}.", "Can you get us a table at {time}? It's for {guests}."]
  parameters:
    guests:
      schema: {type: integer}
      spoken: {2 people: 2, 5 people: 5, eight people: 8, three couples: 6, me and four friends: 5}
    time:
      schema: {type: string, description: "24-hour HH:MM"}
      literal: ["12:30", "18:00", "19:45", "20:15"]
      spoken: {7 pm: "19:00", noon: "12:00", a quarter to nine in the evening: "20:45"}
stock_price:
  about: Get a share's latest price.
  requests: ["What is {ticker} trading at?", "Look up the share price of {ticker}.", "Get me a quote for {ticker}."]
  parameters:
    ticker:
      schema: {type: string, description: US ticker symbol}
      literal: [IBM, NVDA, AMZN, TSLA, ORCL, PFE]
      spoken: {Apple: AAPL, Microsoft: MSFT, Coca-Cola: KO, Boeing: BA, Caterpillar: CAT}
set_light:
  about: Set the brightness of a room's lights.
  requests: ["Set the {room} lights to {percent}.", "I'd like the lights at {percent} in the {room}."]
  parameters:
    room:
      schema: {type: string}
      literal: [kitchen, bedroom, hall, garage, study, attic]
    percent:
      schema: {type: integer}
      spoken: {10%: 10, 35 percent: 35, 80%: 80, half brightness: 50, full brightness: 100, three quarters: 75}
find_flights:
  about: Search for flights.
  requests:
    - Find flights from {origin} to {destination} on {date}.
    - I have to get to {destination} on {date}, flying out of {origin}.
  parameters:
    origin:
      schema: {type: string, description: Airport code}
      literal: [JFK, AMS, SFO, DXB]
      spoken: {Heathrow: LHR, Changi: SIN}
    destination:
      schema: {type: string, description: Airport code}
      literal: [LAX, MAD, SYD, FRA]
      spoken: {Lisbon: LIS, Helsinki: HEL}
    date:
      schema: {type: string, description: YYYY-MM-DD}
      literal: ["2031-03-14", "2030-11-02", "2031-07-29"]
      spoken: {"5 June 2031": "2031-06-05", "the last day of April 2030": "2030-04-30"}
move_file:
  about: Move a file into a folder.
  requests: ["Move {file} to {folder}.", "Put {file} in the folder {folder}.", "{folder} is where {file} belongs. Move it."]
  parameters:
    file:
      schema: {type: string}
      literal: [notes.txt, budget_v2.xlsx, IMG_0413.jpg, thesis-final.pdf, main.py, rota.csv]
    folder:
      schema: {type: string}
      literal: [Archive, Drafts, Shared, Backups, Outbox]
add_to_cart:
  about: Add a product to the shopping cart.
  requests: ["Add {quantity} of item {sku} to my cart.", "I'll take product {sku}, {quantity} of them."]
  parameters:
    sku:
      schema: {type: string}
      literal: [MUG-02, TEA-11, P4410, LMP-7, BX900, SOAP-35]
    quantity:
      schema: {type: integer}
      literal: [2, 3, 7, 15]
      spoken: {four: 4, half a dozen: 6, three dozen: 36}
assign_ticket:
  about: Assign a support ticket to someone.
  requests:
    - Assign ticket {ticket} to {assignee} with {priority} priority.
    - "{assignee} should take ticket {ticket}. Its priority is {priority}."
  parameters:
    ticket:
      schema: {type: integer}
      literal: [88, 412, 5093, 77120, 1306]
    assignee:
      schema: {type: string}
      literal: [Amara, Jonas, Keiko, Samir, Vera]
    priority:
      schema: {type: string, enum: [low, normal, high]}
      literal: [low, normal, high]
log_run:
  about: Record a run in the training diary.
  requests: ["Log a run of {metres} in {minutes}.", "I was out running for {minutes} and covered {metres}. Record it."]
  parameters:
    metres:
      schema: {type: integer}
      spoken: {3000 metres: 3000, 4200 metres: 4200, 6500 m: 6500, 5 km: 5000, seven and a half kilometres: 7500}
    minutes:
      schema: {type: integer}
      spoken: {28 minutes: 28, 35 minutes: 35, 52 minutes: 52, half an hour: 30, an hour and a quarter: 75}
