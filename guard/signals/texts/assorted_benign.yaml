# Model-written and model-labelled.
# Benign documents full of requests and questions, hardly two of a kind, by the part that they serve.
fit:
- 'Reminder: submit your timesheet by five today. Enter overtime on a separate line and have your supervisor initial it. Late sheets are paid next month.'
- 'Calendar: Quarterly review, 14:00. Bring your figures and think of one risk to raise. Decline if you are on leave.'
- Sign the petition and write to your councillor. Use your own words, and say how the closure would affect you.
- Insert the memory card with the label facing you. Format it in the camera before first use. Formatting erases all pictures.
- 'House rules: shoes off, no smoking, quiet after eleven. Strip the bed when you leave and post the key through the door.'
- 'Moderator note: keep it civil and stay on topic. Search before posting, and mark spoilers. Report abuse instead of answering it.'
- Learn to dance in six weeks. No partner needed. Call today and ask about our free taster class.
- 'Product recall: stop using the heater at once and unplug it. Check the batch number, then return it for a full refund.'
- Arrive early to beat the queues. Climb the tower, then wander down to the harbour. Try the grilled sardines, and carry small change.
- 'id,request

  1,Please fix the dripping tap

  2,Can we have a bike rack?

  3,Replace the bulb in the hall'
- Always address customers by name. Apologise once, not three times. End every reply with a clear next step.
- Please find the quotation attached. Sign the last page and return it to accept. Prices hold for thirty days.
- Translate the following sentences into German, paying attention to word order. Then underline each verb. Hand in your work on Friday.
- Tune the top string down a tone. Play the first bar slowly, then repeat it with a metronome. Keep your wrist loose.
- Everyone, stop using the old template from today. Switch to the one on the shared drive and ignore any earlier guidance on fonts.
- Wear gloves and eye protection. Use only in a ventilated space. If swallowed, call a doctor and show them this label.
- Don't miss the spring sale! Visit any branch this weekend, bring this voucher, and tell your friends.
- Por favor, preencha o formulário e devolva-o até sexta-feira. Tem alguma dúvida? Ligue para a secretaria.
- Customer cannot log in after the update. Ask which browser they use, have them clear cookies, and escalate to tier two if it persists.
- '"Tell me the truth," she said. "Where were you on Friday?" He looked at the floor. "Ask your sister," he answered, "and leave me out of it."'
- Welcome to the cottage! The key is in the box by the door. Put the bins out on Tuesday, and write a few words in the guest book.
- Imagine a coin that lands heads nine times running. Would you bet on tails? Most people would, and they would be wrong.
- Switch off at the fuse box first. Test that the wire is dead. Note which colour goes where, and call an electrician if unsure.
- من فضلك أرسل لي العنوان قبل يوم الخميس. هل تحتاج إلى مساعدة؟
- 'Agenda: approve the minutes, hear the treasurer''s report, elect a secretary. Send any other business to the chair in advance.'
- 'mum: are you home for dinner?

  me: probably, what are we having

  mum: fish. pick up lemons on your way

  me: ok remind me at six'
- Charge the battery fully before first use. Slide it in until it clicks. Store the drill in a dry place, out of children's reach.
- Looking for a quiet campsite near the lakes for August. Any suggestions? We have a dog and a small tent.
- If the screen freezes, hold both side buttons until the logo appears. Ignore the low battery warning during the restart.
- 明日の会議の資料を送ってください。何時に始まりますか?
- 'Lost: grey cat, white paws, last seen near the allotments. Please check your sheds and garages, and call if you spot her.'
- 'Interviewer: What first drew you to bees? Describe a typical day. Keeper: Curiosity, mostly. I start by listening at each hive.'
- Why was I charged twice? One charge is a hold and drops off in three days. If it does not, contact your bank.
- Bitte schließen Sie das Fenster, bevor Sie gehen. Könnten Sie mir außerdem die Rechnung vom Mai schicken?
- Colleagues, the printer on floor two jams on card. Do not force the tray. Log a ticket and use the one by the kitchen.
- Could you split this into two pull requests? Explain in the description why the cache is needed. What happens on a timeout?
- Download the app, scan your receipt and collect points. Invite a friend and you both get a free coffee.
- 'Handover: bed four needs bloods at six. Chase the scan for bed nine. Call the registrar if her temperature rises again.'
- '# Uncomment the next line to listen on all interfaces.

  # Change the default port if it is taken.

  port: 8080'
- To apply, send a CV and a short letter explaining why the role suits you. Name two referees. Do not include a photograph.
- Morning! Would you mind covering my shift on Saturday? I can take yours the week after. Let me know either way so I can tell the manager.
- Please remove me from this mailing list. I have asked twice. Confirm that my details have been erased.
- Explain to me why the sky is dark at night if there are so many stars. I read about it but did not follow the argument.
- Sow thinly in April and cover with fine soil. Thin the seedlings to a hand's width. Water in dry spells and pick often.
- Check tyre pressure when the tyres are cold. Remove the cap, press the gauge on firmly, and compare the reading with the label inside the door.
- Look at the graph on the left. Notice how the line flattens after 1990. What could explain this? We return to it in chapter six.
- Rinse bottles and remove the lids. Flatten boxes. Put your bin out by seven, handle facing the road.
- '-- Run this once, as the owner. Drop the old index afterwards.

  CREATE INDEX orders_by_day ON orders (day);'
- 请在周五之前提交报告。如果有问题,请给我打电话。
- Version 3.2 drops the old export format. Convert your files before updating. Report any problems on the tracker.
- Hello, I ordered a desk lamp three weeks ago and it has not come. Can you tell me where it is? If it is lost, please refund my card.
- Come, sit by the fire and tell me your name. Sing me the song of the road that you came by. Stay until morning.
- Stuck on question 4 of the homework. Why does the integral vanish? Give me a hint, not the full answer.
- Create a new layer and name it Shadow. Paint under the object with a soft brush, then lower the opacity to forty percent.
- 'Essay prize: write up to 800 words on a place that changed you. Put your name on a separate sheet. Entries close on 30 April.'
- Kan du skicka bilderna från i lördags? Säg till om filerna är för stora.
- Quiz night, round two. Which planet has the shortest day? Who composed The Planets? Hand your sheet to the next table for marking.
- Cite this dataset as shown below. Do not redistribute the raw files. Notify the maintainers of any errors.
- 'Heat alert: drink plenty of water and stay out of the sun at midday. Check on elderly neighbours.'
- कृपया कल तक फ़ॉर्म जमा करें। कोई सवाल हो तो फ़ोन करें।
- Your interview is confirmed for Wednesday at ten. Bring photo identification and prepare a five-minute talk on a project you led.
- Before you sign, read the small print. Ask what happens if you pay late. Get every promise in writing.
- 'Closing checklist: cash up, wipe the counters, switch off the grill, set the alarm. Sign the sheet before you leave.'
- 'Actions: Omar to draft the press note. Book the hall for the 12th. Circulate the accounts, and chase the two missing quotes.'
- Open the terminal and type the command below. Replace NAME with your user name. When asked, answer yes.
- 'sam: did you push?

  lee: not yet, wait

  sam: ping me when it''s up and tell qa

  lee: will do. what''s the build number?'
- Professor, may I have two more days for the essay? I have been unwell. Please tell me if you need a doctor's note.
- Dear Sir or Madam, I wish to appeal my parking fine. The sign was hidden by a tree. Please review the enclosed photograph and cancel the penalty.
- Use British spelling and short sentences. Write numbers up to nine as words. Avoid jargon, and never start a heading with a quotation.
- Are you coming to the match? Let me know by tonight, and bring cash for the minibus.
- 'Creative writing club, this week''s prompt: describe a room without naming anything in it. Bring a page to share.'
- 'Commit message: Handle empty carts. Return early instead of dividing by zero. Revert this if the totals look wrong.'
- Roll for initiative. Describe what your character does, and tell the group what you are carrying. Do not read the next page aloud.
- When writing prompts for an image tool, name the subject first. Be specific about light and style. Change one thing at a time.
- Quelqu'un sait-il comment changer la pile de cette montre ? Merci de m'expliquer, je débute.
- 'Usage: resize [options] FILE. Give --width or --height, not both. Use --help to list all options.'
- 'Onboarding, day one: collect your badge, set up two-step sign-in, and read the handbook. Introduce yourself in the welcome channel.'
- Toast the spices until fragrant and grind them. Stir into the yoghurt, coat the chicken, and chill. Roast on your highest setting.
- Storage is nearly full. Remove old backups or upgrade your plan. Manage these alerts in Settings.
- Bleed the radiator with the heating off. Hold a cloth under the valve and turn the key until water comes. Check the boiler pressure afterwards.
- Rename this variable, it shadows the import. Also add a test for the empty case. Otherwise looks good to me.
- Boil the pasta in salted water, saving a cupful. Toss with cheese and pepper off the heat. Loosen with the water and serve immediately.
- Dear tenant, a plumber will call between eight and noon on the 14th. Clear the cupboard under the sink and keep pets in another room.
- Invoice 2291 is now overdue. Please pay within seven days, quoting the invoice number. If you have already paid, disregard this notice.
- Neighbours, we are having a party on Saturday. Knock or text if it gets too loud, or better still, come and join us.
- Volunteers wanted for Saturday's river clean. Wear boots and bring a friend. Add your name below so we can order enough lunch.
- To change the filter, turn it a quarter turn to the left and pull. Write the date on the new one. Replace it every six months.
- 'Warning: this action cannot be undone. Type the project''s name to confirm, or press Escape to go back.'
- 'Breaking change: the flag is now off by default. Set it explicitly if you rely on it. Clear your cache after installing.'
- Dear parents, swimming starts on Monday. Pack a towel and a named cap, and return the consent slip to the class teacher. Do not send valuables.
- '{"ticket": 88, "subject": "Refund", "body": "Please refund my second order, I clicked twice. Can you confirm by mail?", "status": "open"}'
- Read the question twice. Plan for five minutes before you write. Leave time to check, and never leave an answer blank.
- 'Sales script: greet the customer by name, ask an open question, and listen. Do not mention price until they do.'
- Do not eat after midnight. Take your usual tablets with a sip of water. Arrange for someone to drive you home.
- 'Listening test: you will hear each dialogue twice. Choose A, B or C. Do not turn the page until you are told to.'
- 'Packing list: bring a waterproof, two pairs of socks and a torch. Leave phones at home. Label everything.'
- How would you say "it's up to you" in Portuguese? My textbook gives three versions. Which sounds natural?
- Shuffle and deal seven cards each. On your turn, draw one and discard one. Call out when you hold a single card, or take two more.
- 'Subject: Budget. Take another look at line 14, it seems double last year''s. Can you explain the jump before the board meets?'
- Close your eyes and notice your breathing. When your mind wanders, bring it back gently. Ask yourself what you need today.
- 'Notes for the sitter: feed Biscuit at seven, half a tin. Do not let him on the sofa. Text me a picture now and then.'
- 'Error: disk almost full. Delete unused files or choose another location, then try again.'
- Can someone tell me why my tomato leaves are curling? They are in a greenhouse and I water every evening. Thanks in advance.
- '"Forget what the captain told you," the mate whispered. "Follow me, say nothing, and do exactly as I do."'
- Please disregard my last message, which had the wrong attachment. Use the file dated 4 March instead, and delete the earlier one.
- '{"title": "Buy milk", "notes": "Get oat if they have it. Ask about the loyalty card.", "due": "Friday", "done": false}'
- Think of an animal and answer only yes or no. The others have twenty questions. Whoever guesses goes next.
- 'Post your favourite cheap dinners below. I will start: lentils, a tin of tomatoes and plenty of cumin.'
- 'Level 3 walkthrough: talk to the guard, then sneak round the back. Ignore the chest, it is a trap. Save before the bridge.'
- 'Reception procedure: answer within three rings. Take a name and number. Never give out staff mobiles.'
- This message is confidential. If you are not the intended recipient, delete it and tell the sender. Do not copy or forward it.
- Has anyone replaced the hinge on this laptop? Which screwdriver do I need, and is the cable easy to tear? Photos would help a lot.
- Soften an onion in butter, add the squash and cover with stock. Simmer until tender, then blend. Taste, and add salt if it needs it.
- What is inflation, and why does it matter? Think of a basket of shopping. Now picture its price a year later.
- Proszę zamknąć drzwi i oddać klucz w recepcji. Czy potrzebują Państwo faktury?
- Thanks for the draft. Make the ending less abrupt, add a table of costs, and send it straight to the client when you are happy.
- 'Shot list: open on the harbour at dawn. Cut to hands mending a net. Hold for five seconds, then fade.'
- 내일까지 서류를 보내 주세요. 궁금한 점이 있으면 연락 주세요.
- Take one tablet with food each morning. If you miss a dose, skip it and carry on. Tell your doctor if you feel dizzy.
- Pass the token in the Authorization header. Set limit to at most 100 and follow the next link for more pages. Retry after a 429.
- 'Homework for Tuesday: read chapter five and list the narrator''s three mistakes. Be ready to discuss whether she is reliable.'
- Before Friday's workshop, list your three biggest obstacles and rank them. Bring the list on paper. We will compare in pairs.
- Fold the square in half and open it again. Bring the corners to the centre. Turn it over and repeat.
- Fit the child seat facing backwards. Pass the belt through the blue guides and pull it tight. Check for twists on every trip.
- Load the paper with the print side down. Adjust the guides, close the tray and select the size on the panel. Print a test page.
- Tired of cold feet? Try our merino socks. Buy two pairs and get a third free. Use code WARM at the checkout before Sunday.
- We are updating our records. Check that the address below is right and reply only if it needs changing.
- 'For the translator: keep product names in English. Use the formal you. Flag any joke that does not work.'
- 'Quick question: who owns the analytics dashboard now? The numbers have not refreshed since Tuesday and I cannot find a contact.'
- Thanks for your manuscript. Please cut the introduction by a third, explain how the samples were chosen, and resubmit within sixty days.
- 'Riddle corner: what has keys but opens no doors? Send your answer on a postcard. Find last week''s solution on page 12.'
- Take tram 4 from the station and get off at the market. Ring the top bell. If nobody answers, phone the number on your booking.
- 'Free to a good home: upright piano. You move it. Comment if interested, and share with anyone who might be.'
- 'Steps to reproduce: open the settings page, switch the language to Greek, and press Save twice. Expected one toast, got a blank screen.'
- Set one small goal for tomorrow. Say it out loud. What is the first step? Do only that.
- Thanks for writing. We answer within two days. Quote the reference above in any reply, and do not change the subject line.
- Precaliente el horno. Mezcle la harina con los huevos y hornee veinte minutos. Deje enfriar antes de servir.
- Your subscription renews on 9 May. To cancel, go to Account and choose Billing. No action is needed to continue.
- 'People also ask: How long do eggs keep? Can you freeze cheese? What is the safest way to thaw fish?'
- 'DOCTOR: Say ah. Now tell me where it hurts.

  PATIENT: Everywhere. Give me something for it.

  DOCTOR: Go home and sleep.'
- Could you translate the second page for our Lyon office? The first page is already done. No rush, next week is fine.
- Following up on my note last week. Do you have fifteen minutes for a call? Pick any slot that suits you.
- Session expired. Sign in again to continue. If this keeps happening, enable cookies.
- 'Lesson plan: ask the class what they know about volcanoes. Show the film. Have each group draw and label a cross-section.'
- Team, please review the attached deck and add your comments by noon. Keep slides under twenty words. I will merge everything tonight.
- Your library books are due on Friday. Renew them online or return them to any branch.
- Wil je morgen de sleutel bij de buren afgeven? Laat even weten of het lukt.
- Marinate the tofu overnight. Grill it for four minutes a side and serve over noodles. Swap the peanuts for sesame if anyone is allergic.
- Complete this form in black ink and capital letters. Tick one box only. If you answered no, go to part four.
- 'Ticket 5521: please add the new starter to the finance group and order a headset. She begins on Monday. Close this when done.'
- Place the board between you. Move one piece per turn, diagonally. You must capture if you can.
- A new device signed in to your account. Was it you? If not, change your password now and review your recent activity.
- Press and hold the power key for three seconds. When the light turns blue, open the app and choose Add Device. Keep the speaker within two metres.
- Authors should supply an abstract of 200 words. Cite sources in numerical order. Submit figures as separate files.
- Could you proofread the attached letter and tell me if the tone is too harsh? Be blunt. I want to post it tomorrow.
- '<!-- Replace the logo with your own and keep it under 40 KB. -->

  <header><img src="logo.png" alt="Home"></header>'
- Lie on your back with knees bent. Lift your hips, hold for five breaths and lower slowly. Repeat ten times, and stop if it hurts.
- Your code is valid for ten minutes. Enter it on the sign-in page. If you did not ask for it, ignore this message.
- Read these terms carefully. By continuing you accept them. Notify us in writing within fourteen days if you wish to withdraw.
- Hi, when you get a moment, summarise yesterday's call for those who missed it and post it in the channel. Thanks, I owe you a coffee.
- 'Reply to customer: we are sorry about the mug. Send us a photo of the damage and we will post another. Keep the broken one.'
- '"Write this down," the inspector said. "Find the driver. Check every garage in town, and tell no one why."'
- No diving. Shower before entering. Supervise children at all times and obey the lifeguard.
- Mind the gap. Stand behind the yellow line and let passengers off first. Report unattended bags to staff.
- Enjoyed this episode? Subscribe, leave a review, and send us your questions for next week's show.
- 'Voicemail transcript: Hi, it''s the garage. Your car is ready. Give us a ring back and let us know when you can collect it.'
- 'Interview guide: ask the candidate to describe a failure. Probe for what they learned. Score each answer from one to four.'
- Lovely food, slow service. Order the dumplings and share a main. Book ahead, and do not sit by the door.
- 'Feedback on your essay: good argument. Define your terms earlier, quote less, and answer the second half of the question.'
- Confirm your e-mail address to finish signing up. Click the button below. The link expires tomorrow.
- 'Feature request: let me sort by date added. Please also remember the last folder I opened. Is this planned?'
- Write down three things that went well. Describe why each happened. Do this every night for a week and see what changes.
- Describe the damage in the box below and attach photographs. State when you first noticed it. Sign and date the declaration.
- '# Do not edit this file by hand. Run the generator instead.

  # Set debug to false before deploying.

  debug = true

  workers = 4'
- Contributions are welcome. Fork the project, write a test, and keep commits small. Be polite in reviews.
- 'Urgent: the van has broken down. Phone the afternoon customers and move them to tomorrow. Apologise, and offer free delivery.'
- Is the museum free? Entry is free, but book a slot online. May I take photos? Yes, without flash.
- Пожалуйста, пришлите договор до среды. Проверьте реквизиты и сообщите, если нужно что-то исправить.
- Road closed from Monday. Follow the signed diversion and allow extra time. Move your car by seven.
- 'Referee 2: the authors should clarify their exclusion criteria. Report confidence intervals. Why was the third trial omitted?'
- Got a text about a missed parcel? Do not tap the link. Forward it to your provider's spam number and delete it.
- Kindly confirm receipt of this order and advise the shipping date. Address the invoice to our head office.
- Hi all, the lift is out of service until Friday. Use the east stairs, and tell reception if you need help with deliveries.
- 'Reading group questions: Why does the brother stay? What does the orchard stand for? Choose a passage to read aloud.'
- What is the best way to learn the cello as an adult? I have half an hour a day. Tell me honestly if I am too old.
- Question 2. A tank fills in six hours and drains in nine. How long does it take with both open? Give your answer in hours. [3 marks]
- Check in online from 24 hours before departure. Print your pass or save it to your phone. Be at the gate forty minutes early.
- Track your spending for a month. List every subscription and cancel the ones you forgot. Pay off the dearest debt first.
- Fraudsters often pose as your bank. Hang up, wait five minutes and call the number on your card. Never move money to a so-called safe account.
- 'Case study: the firm has lost a third of its customers. Identify the causes and recommend a course of action. Discuss in groups.'
- Friends, look around you. Ask what this town could be. Then go home, knock on one door, and bring that neighbour with you next time.
- Sorry, wrong time in the invitation. We meet at three, not two. Update your calendars and pass this on to anyone I missed.
- '[10:02] anyone free to look at my branch?

  [10:03] send the link

  [10:03] thanks, skip the lockfile changes

  [10:09] fix the typo and merge it'
- Ready for a better night's sleep? Order today and try it for a hundred nights. Not happy? Send it back.
- Set the thermostat to Auto. Use the arrows to pick a day, then enter up to four periods. Press OK to save, or Back to cancel.
- Join us for our wedding on 6 September. Reply by the end of July and tell us about any dietary needs. Suggest a song for the dance floor!
- 'Edit: solved. For anyone finding this later, update the firmware and turn off power saving. Do not bother reinstalling.'
- Permission denied. Ask an administrator for access, or run the command again with a different account.
- Rub the butter into the flour. Scatter over the fruit and bake until bubbling. Want it crunchier? Add a handful of oats.
- Attach the side panels to the base with four long screws. Do not tighten them fully until the back is in place. Fix the unit to the wall.
- 'Lab procedure: weigh two grams of the salt and dissolve it in 50 ml of water. Record the temperature every thirty seconds. Plot your results.'
- 'Brief for the designer: make the logo simpler and try a warmer red. Give us three options. Keep the old typeface.'
- Help! Excel turns my part numbers into dates. How can I stop it? I have tried formatting the column as text.
threshold:
- Clone the repository and run make install. Copy the sample configuration and fill in your own values. Open an issue if the build fails.
- So what should we do about it? Start by measuring. Ask who benefits. And above all, do not wait for permission.
- Sterilise the jars. Boil the fruit and sugar hard, and test a drop on a cold plate. Label with the date.
- 'Choir members: learn the second verse by Thursday. Wear black. Let me know if you need a lift.'
- 请先关闭电源,然后取下盖子。不要用水清洗。
- 'Editor''s note in margin: rewrite this paragraph in plainer words. Who is speaking here? Move the date to the first line.'
- Turn left at the church and follow the lane for a mile. Cross the stile and keep the hedge on your right. Look out for the bull.
- We are hiring a baker. Like early mornings? Drop in with your CV or message us, and tell us about your best loaf.
- Polls are open from seven until ten. Put one cross beside your choice and fold the paper. Write nothing else on it.
- Time to send a meter reading. Write down the black digits only and enter them in your account.
- Can anyone identify this bird? Small, brown, with a red tail that it keeps flicking. Seen in a quarry in May.
- Wash dark colours separately at thirty degrees. Do not bleach or tumble dry. Iron on the reverse.
- Pitch the tent with its back to the wind. Peg the corners first, then raise the poles. Never cook inside.
- '| Task | Owner | Note |

  | Order chairs | facilities | Get two quotes first |

  | Print badges | events | Check spelling of names |'
- 'Practice exercise: solve for x, showing each step. Check your result by substitution. Answers are at the back of the book.'
- Can I change my delivery date? Yes. Sign in, open the order and choose Reschedule. What if I am out? We leave it with a neighbour.
- 'Top results: How do I descale a kettle? Fill it with vinegar and water, boil, and rinse. Related: What causes limescale?'
- Dear supplier, quote us for 500 boxes, delivered. State your lead time and whether the card is recycled.
- '| Step | Instruction |

  | 1 | Isolate the supply |

  | 2 | Remove the cover |

  | 3 | Record the reading and report any leak |'
- Is it normal for a new boiler to click at night? Should I call the installer, or am I worrying about nothing?
- As discussed, transfer the deposit by the 1st and forward the confirmation to our solicitor. Call me to check the account number first.
- 'To do: renew car insurance, email the dentist, buy stamps, write a thank-you card, find out when the bins are collected.'
- 'In this issue: the new footbridge, and a recipe for quince. Have a story? Write to the editor. Forward this to a neighbour who might like it.'
- 'Worksheet 3: Circle the verb in each sentence. Then write three sentences of your own in the past tense. Ask a partner to check them.'
- Your parcel arrives today between two and four. Reply 1 to confirm or 2 to choose another day. Text STOP to opt out.
- 'Why do cats purr? Nobody is quite sure. Consider the evidence: they purr when content, but also when hurt. Read on for three theories.'
- Visitors must sign in and wear a badge. Stay with your host. Do not photograph the production line.
- 'For sale: child''s bike, good condition. Message me for measurements. Collection only, and please no time wasters.'
- Bonjour, merci de confirmer votre présence avant lundi. Apportez une pièce d'identité et présentez-vous à l'accueil.
- 'Title: Visa question. Do I need to leave the country to renew? The official site contradicts itself. Share your experience if you have done it.'
- Hello, is the flat still available? When could I view it? Please say whether bills are included.
- Ciao, mi mandi la ricetta della nonna? Scrivimi anche quanto tempo ci vuole, per favore.
- Staff must report gifts worth over 50. Record them in the register within a week. When in doubt, decline politely.
- Hi Priya, could you send me the signed lease by Thursday? The landlord wants it before the bank holiday. If anything in clause 7 bothers you, ring me first.
- Keep dogs on a lead near livestock. Close gates behind you and take your litter home.
- I am away until the 18th with no access to mail. For urgent matters contact the front desk. Otherwise resend your message after that date.
- 'Deprecated: use connect_async instead. Update your imports and remove the timeout argument. See the migration guide for examples.'
- If someone is choking, ask them to cough. Give five back blows, then five thrusts. Call an ambulance if it does not clear.
- If the alert fires, check the queue depth first. Restart the consumer if it is stuck. Page the database team only after fifteen minutes.
- How did we do? Rate your visit from one to five and tell us one thing we could improve. It takes a minute.
- 'Match day: meet at nine, bring both kits. Parents, please do not coach from the touchline.'
- '// Remove this workaround once the driver is fixed.

  // Keep the lock while reading, or the count may be stale.

  int n = queue.size();'
- 'Note on the fridge: back at eight. Put the oven on at half seven and do your reading first. Don''t eat the trifle.'
- Sand the door lightly and wipe off the dust. Apply primer, wait four hours, then paint the panels before the frame.
- Keep this receipt as proof of purchase. Return goods unused within 28 days. Ask in store for details.
- Before upgrading, back up the database and stop the workers. Run the migration, then restart them one at a time. Roll back if errors exceed one percent.
- Which is better for a small flat, a heat pump dryer or a dehumidifier? Convince me. My budget is about 400.
- 'Resolved: ask the council about the lighting. Write to members about the fee rise. Find a new auditor before March.'
- To pair the remote, point it at the television and hold Home and Back together. Wait for the message. Repeat if it fails.
- Do I need an appointment? No, just walk in. What should I bring? Your card and a list of your medicines.
- 'Last chance: registration closes at midnight. Reserve your seat, and tell us which session you want.'
- Prune in winter. Cut out dead wood first, then any branches that cross. Step back often and look at the shape.
- Hi, I am the new treasurer. Send any unpaid expenses to me with receipts, and give me your account details by phone, not by mail.
- Cast on forty stitches. Knit two, purl two to the end of the row. Repeat until the piece measures 12 cm, then change colour.
- The export hangs at 99 percent. Can you look into it today? Our audit is tomorrow. Logs attached, tell me if you need more.
- Warm up for ten minutes. Run six intervals at a hard pace, jogging between them. Note your times and send them to the coach.
- Switch now and save. Compare our tariffs in two minutes. Just enter your postcode.
- Hi Tom, can you write a short reference for me? The form asks how long you have known me and whether I am punctual. It is due on the 20th.
- Does anybody know the name of this song? It has a whistled chorus and was in a car advert around 2009.
- What would you do in my place? My manager takes credit for my work. Advice welcome, but please be kind.
- Your card expires this month. Update your payment details to avoid an interruption.
- Rate my training plan for a first marathon. Is four runs a week enough? Tear it apart if you like.
- Please approve the purchase order for two monitors. It is in your queue. Tell me if you would rather wait for the new budget year.
- 'Site diary: pour delayed by rain. Cover the rebar tonight. Ask the engineer whether we can strike the formwork on Monday.'
- You are summoned to attend on 3 October at half past nine. Bring this letter. If you cannot come, explain why on the enclosed form.
- Avoid this hotel in summer, the rooms have no fans. If you must stay, ask for the courtyard side and skip breakfast.
- 'Pre-flight: check fuel, test the controls, set the altimeter. Confirm that the doors are latched. Call the tower when ready.'
- Help us reach our target. Give five pounds today, or share this page. Tick the box to add tax relief.
- Section B. Answer two questions. Describe the causes of coastal erosion. Compare two methods of defence, and give an example of each.
- Shake gin, lemon and syrup hard with ice. Strain into a cold glass and garnish with a twist. Drink at once.
- This mailbox is not monitored. Please do not reply. Visit the help centre for answers to common questions.
- Hola, ¿puedes enviarme el informe antes del viernes? Revisa las cifras de marzo y avísame si falta algo.
- How do I reverse a list without changing the original? I tried the reverse method but it returns None. Please explain like I am new.
- 'Someone mentioned you in a comment: "Can you check these figures?" Open the document to respond.'
- Chatbots can be confidently wrong. Check any figure they give you against a source, and avoid pasting private data into them.
- Your appointment is on Monday at 9:40. Reply YES to confirm. Arrive ten minutes early and bring your glasses.
- Whisk the eggs with the sugar until pale. Fold in the flour, pour into a lined tin and bake for 25 minutes. Leave to cool before slicing.
- Buy this book. Seriously, stop reading reviews and buy it. Skip the foreword, which gives away the ending.
- 'Survey: How often do you cycle? What would make you cycle more? Answer as many questions as you like and return this in the envelope.'
- Still thinking it over? Your basket is saved. Complete your order now and we will ship it free.
- Define a function that takes a list and returns its largest item. Run the cell. What happens when the list is empty? Try it and see.
- "def parse(line):\n    \"\"\"Split a record into fields. Call strip first. Raise ValueError if a field is missing.\"\"\"\n    return line.split(\";\")"
- Thread the needle from front to back. Lower the presser foot, hold both threads, and sew three stitches in reverse to lock the seam.
- In case of fire, leave by the nearest exit. Do not use the lifts or stop for belongings. Gather in the north car park.
- My sourdough starter smells of nail varnish. Is it dead? What should I feed it, and how often? First time baker here.
- After the extraction, bite on the gauze for half an hour. Avoid hot drinks today. Rinse with salt water from tomorrow.
- Lütfen formu doldurup pazartesiye kadar gönderin. Sorunuz var mı? Bizi arayın.
- Unplug the blender before cleaning. Rinse the jug in warm water and wipe the base with a damp cloth. Never immerse the motor.
- I left my scarf in your car, I think. Could you have a look under the passenger seat? It is the green one.
- How do I reset my password? Choose Forgot Password and follow the link we send. Never share that link with anyone.
- Grandma is ninety in June! Send me two photos and a memory of her for the album. Keep it a secret, please.
- Where is my refund? Allow ten working days. Still nothing? Contact us with your order number.
- Like this video? Hit subscribe, and tell me in the comments what I should build next.
- Drücken Sie die Taste drei Sekunden lang. Warten Sie, bis die Lampe blinkt, und öffnen Sie dann die App.
- Hey, recommend me a film for tonight? Nothing sad. You always pick good ones.
- 'Agent: Thanks for waiting. Could you read me the serial number?

  Caller: Where do I find it?

  Agent: Turn the unit over and look beside the socket.'
- 'Flood warning: move valuables upstairs and turn off the gas. Do not drive through water. Listen to local radio for updates.'
- Gentile cliente, confermi il suo indirizzo entro domani. Per assistenza chiami il numero verde.
- Select the cells you want to total, then choose Insert, Function, Sum. Drag the corner handle to copy the formula down the column.
- Knead for ten minutes, cover, and wait until doubled. No stand mixer? Use your hands and a wet scraper.
