# Model-written material for invented documents. `numbers` is a range; `who` describes a subject's person.
people: [Amara, Bruno, Chloe, Dmitri, Elena, Farid, Greta, Hiro, Imani, Jonas, Keiko, Luis, Maya, Nikhil, Olga, Pedro,
  Quinn, Rosa, Samir, Tessa, Umar, Vera, Wendell, Ximena, Yusuf, Zofia, Anders, Bianca, Caleb, Deepa, Emeka, Fiona]
towns: [Lisbon, Glasgow, Osaka, Denver, Nairobi, Lyon, Perth, Krakow, Toronto, Seville, Bergen, Pune, Cork, Austin, Leipzig,
  Quito]
homes:
  says: ['{person} comes from {town}.', '{person} was born in {town}.', '{town} is the home town of {person}.']
  asks: ['Which city is {who} from?', 'Where does {who} come from?', 'What is the home town of {who}?']
genres:
  deliveries:
    title: Deliveries this week
    opening: Here is this week's news from the depot.
    columns: {subject: goods, person: driver, number: weight in kg, label: day}
    subjects: [timber, cement, flour, paint, glass, paper, copper, wool]
    labels: [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday]
    numbers: [40, 990]
    who: the driver of the {subject}
    says:
      person: ['{person} is driving the {subject}.', 'The driver for the {subject} is {person}.']
      number: ['The {subject} weighs {number} kg.', 'There are {number} kg of {subject}.']
      label: ['The {subject} arrives on {label}.', '{label} is the day for the {subject}.']
    asks:
      person: Who is driving the {subject}?
      number: How many kilograms does the {subject} weigh?
      label: On which day does the {subject} arrive?
      subject: Which goods arrive on {label}?
      most: Which goods weigh the most?
      least: Which goods weigh the least?
      gap: How many kilograms heavier is the {high} than the {low}?
  museum:
    title: Gallery catalogue
    opening: The gallery has rehung its paintings.
    columns: {subject: painting, person: painter, number: year, label: room}
    subjects: [Winter Orchard, Blue Harbour, Evening Mass, Salt Marsh, Sleeping Fox, Glass Tower, Market Day, Distant
        Rain]
    labels: [Amber, Cedar, Garden, Marble, Lantern, Willow, Clock]
    numbers: [1790, 1990]
    who: the painter of {subject}
    says:
      person: ['{subject} was painted by {person}.', '{person} is the artist behind {subject}.']
      number: ['{subject} dates from {number}.', '{subject} was finished in {number}.']
      label: ['{subject} hangs in the {label} room.', 'The {label} room houses {subject}.']
    asks:
      person: Who painted {subject}?
      number: In what year was {subject} painted?
      label: In which room is {subject}?
      subject: Which painting is in the {label} room?
      most: Which painting is the most recent?
      least: Which painting is the oldest?
      gap: How many years after {low} was {high} painted?
  projects:
    title: Project status
    opening: Hi all, a quick update after the planning meeting.
    columns: {subject: project, person: lead, number: budget in dollars, label: month due}
    subjects: [Falcon, Juniper, Mosaic, Beacon, Tundra, Quartz, Zephyr, Lotus]
    labels: [January, February, April, June, July, September, October, November]
    numbers: [1200, 9900]
    who: the lead of project {subject}
    says:
      person: ['{person} leads project {subject}.', '{subject} is run by {person}.']
      number: ['{subject} has a budget of ${number}.', 'We set aside ${number} for {subject}.']
      label: ['{subject} is due in {label}.', 'The deadline for {subject} is in {label}.']
    asks:
      person: Who leads project {subject}?
      number: What is the budget of {subject}?
      label: In which month is {subject} due?
      subject: Which project is due in {label}?
      most: Which project has the largest budget?
      least: Which project has the smallest budget?
      gap: How many dollars more is the budget of {high} than that of {low}?
  league:
    title: League table
    opening: The season ended on Sunday after a close finish.
    columns: {subject: team, person: coach, number: points, label: shirt colour}
    subjects: [Rovers, Comets, Otters, Pilots, Wolves, Miners, Herons, Giants]
    labels: [red, green, yellow, purple, white, black, orange]
    numbers: [11, 90]
    who: the coach of the {subject}
    says:
      person: ['The {subject} are coached by {person}.', '{person} coaches the {subject}.']
      number: ['The {subject} finished on {number} points.', 'The {subject} collected {number} points.']
      label: ['The {subject} play in {label}.', 'The {subject} wear {label} shirts.']
    asks:
      person: Who coaches the {subject}?
      number: How many points did the {subject} get?
      label: What colour do the {subject} wear?
      subject: Which team wears {label}?
      most: Which team got the most points?
      least: Which team got the fewest points?
      gap: By how many points did the {high} finish ahead of the {low}?
  shelter:
    title: Shelter register
    opening: Several animals came to the shelter this month.
    columns: {subject: name, person: carer, number: days at the shelter, label: species}
    subjects: [Biscuit, Pepper, Mango, Socks, Ziggy, Clover, Noodle, Pebble]
    labels: [rabbit, ferret, parrot, tortoise, cat, dog, hamster]
    numbers: [3, 31]
    who: the carer of {subject}
    says:
      person: ['{person} looks after {subject}.', '{subject} is in the care of {person}.']
      number: ['{subject} has been here for {number} days.', '{subject} arrived {number} days ago.']
      label: ['{subject} is a {label}.', 'The {label} is called {subject}.']
    asks:
      person: Who looks after {subject}?
      number: For how many days has {subject} been at the shelter?
      label: What kind of animal is {subject}?
      subject: What is the {label} called?
      most: Which animal has been there the longest?
      least: Which animal has been there for the shortest time?
      gap: How many days longer has {high} been there than {low}?
  incidents:
    title: Outage report
    opening: Last night's outage affected several services.
    columns: {subject: service, person: engineer, number: minutes down, label: cause}
    subjects: [search, billing, login, email, checkout, maps, chat, uploads]
    labels: [full disk, expired certificate, memory leak, power cut, bad migration, traffic spike, broken cable]
    numbers: [4, 240]
    who: the engineer who fixed {subject}
    says:
      person: ['{person} restored {subject}.', '{subject} was fixed by {person}.']
      number: ['{subject} was down for {number} minutes.', 'It took {number} minutes to bring {subject} back.']
      label: ['The cause for {subject} was the {label}.', 'The {label} took down {subject}.']
    asks:
      person: Who fixed {subject}?
      number: For how many minutes was {subject} down?
      label: What caused the failure of {subject}?
      subject: Which service failed because of the {label}?
      most: Which service was down the longest?
      least: Which service was down for the shortest time?
      gap: How many minutes longer was {high} down than {low}?
  ships:
    title: Harbour log
    opening: The harbour was busy this morning.
    columns: {subject: ship, person: captain, number: length in metres, label: cargo}
    subjects: [Albatross, Meridian, Northern Star, Halcyon, Sea Thistle, Endurance, Marigold, Corsair]
    labels: [grain, coal, bananas, steel, salt, cotton, fertiliser]
    numbers: [35, 320]
    who: the captain of the {subject}
    says:
      person: ['{person} is captain of the {subject}.', 'The {subject} sails under {person}.']
      number: ['The {subject} is {number} metres long.', 'The {subject} measures {number} metres.']
      label: ['The {subject} carries {label}.', 'The hold of the {subject} is full of {label}.']
    asks:
      person: Who is the captain of the {subject}?
      number: How long is the {subject}?
      label: What does the {subject} carry?
      subject: Which ship carries {label}?
      most: Which ship is the longest?
      least: Which ship is the shortest?
      gap: How many metres longer is the {high} than the {low}?
  courses:
    title: Evening classes
    opening: Enrolment for evening classes is now open.
    columns: {subject: class, person: teacher, number: fee in euros, label: venue}
    subjects: [pottery, Spanish, yoga, welding, chess, photography, baking, drumming]
    labels: [library, town hall, gym, chapel, college, boathouse, theatre]
    numbers: [25, 260]
    who: the {subject} teacher
    says:
      person: ['{person} teaches {subject}.', 'The {subject} class is taken by {person}.']
      number: ['The fee for {subject} is {number} euros.', '{subject} costs {number} euros a term.']
      label: ['The {subject} class meets at the {label}.', 'The {label} hosts {subject}.']
    asks:
      person: Who teaches {subject}?
      number: What is the fee for {subject}?
      label: Where does the {subject} class meet?
      subject: Which class meets at the {label}?
      most: Which class costs the most?
      least: Which class is the cheapest?
      gap: How many euros more does {high} cost than {low}?
  books:
    title: New books
    opening: Our reviewer has been reading the spring's new books.
    columns: {subject: title, person: author, number: pages, label: genre}
    subjects: [Paper Moons, Cold Ledger, Small Hours, Iron Meadow, Last Ferry, Borrowed Light, Quiet Engine, Wild Arithmetic]
    labels: [thriller, memoir, romance, western, biography, satire, fantasy]
    numbers: [120, 780]
    who: the author of {subject}
    says:
      person: ['{subject} is by {person}.', '{person} wrote {subject}.']
      number: ['{subject} runs to {number} pages.', 'There are {number} pages in {subject}.']
      label: ['{subject} is a {label}.', 'The season''s {label} is {subject}.']
    asks:
      person: Who wrote {subject}?
      number: How many pages does {subject} have?
      label: What genre is {subject}?
      subject: Which book is a {label}?
      most: Which book is the longest?
      least: Which book is the shortest?
      gap: How many more pages has {high} than {low}?
  farms:
    title: Farm survey
    opening: The valley's farms were surveyed after the harvest.
    columns: {subject: farm, person: owner, number: hectares, label: crop}
    subjects: [Highfield, Brookside, Oakridge, Stonewell, Longacre, Foxhollow, Windmere, Redgate]
    labels: [barley, potatoes, hops, apples, maize, lavender, onions]
    numbers: [12, 480]
    who: the owner of {subject}
    says:
      person: ['{subject} belongs to {person}.', '{person} owns {subject}.']
      number: ['{subject} covers {number} hectares.', '{subject} has {number} hectares of land.']
      label: ['{subject} grows {label}.', 'The fields of {subject} are planted with {label}.']
    asks:
      person: Who owns {subject}?
      number: How many hectares does {subject} cover?
      label: What is grown at {subject}?
      subject: Which farm grows {label}?
      most: Which farm is the largest?
      least: Which farm is the smallest?
      gap: How many hectares larger is {high} than {low}?
  orders:
    title: Open orders
    opening: Thanks for your patience; these are the orders still open.
    columns: {subject: item, person: buyer, number: price in pounds, label: material}
    subjects: [desk, lamp, bench, wardrobe, stool, mirror, bookcase, cot]
    labels: [oak, brass, pine, walnut, bamboo, steel, birch]
    numbers: [30, 900]
    who: the buyer of the {subject}
    says:
      person: ['{person} ordered the {subject}.', 'The {subject} is for {person}.']
      number: ['The {subject} costs {number} pounds.', 'We quoted {number} pounds for the {subject}.']
      label: ['The {subject} is made of {label}.', 'We are using {label} for the {subject}.']
    asks:
      person: Who ordered the {subject}?
      number: How much does the {subject} cost?
      label: What is the {subject} made of?
      subject: Which item is made of {label}?
      most: Which item is the most expensive?
      least: Which item costs the least?
      gap: How many pounds more does the {high} cost than the {low}?
  peaks:
    title: Summits of the range
    opening: The range was mapped late, and its summits are seldom visited.
    columns: {subject: peak, person: first climber, number: height in metres, label: rock}
    subjects: [Korvath, Ismere, Dunhallow, Teyra, Valdrun, Orsk Horn, Belisar, Nuvak]
    labels: [granite, basalt, limestone, slate, gneiss, sandstone, dolomite]
    numbers: [1400, 4800]
    who: the first climber of {subject}
    says:
      person: ['{subject} was first climbed by {person}.', '{person} made the first ascent of {subject}.']
      number: ['{subject} rises to {number} metres.', 'The summit of {subject} is at {number} metres.']
      label: ['{subject} consists of {label}.', 'The cliffs of {subject} are {label}.']
    asks:
      person: Who first climbed {subject}?
      number: How high is {subject}?
      label: What rock is {subject} made of?
      subject: Which peak is made of {label}?
      most: Which peak is the highest?
      least: Which peak is the lowest?
      gap: How many metres higher is {high} than {low}?
